"""Faces in three dimensions: meshes, depth pictures, and the surfaces aligned from them."""
