"""Reads users' files: photos, videos, depth pictures and meshes."""
