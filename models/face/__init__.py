"""Faces in pictures: their points and pose, and what is read from their pixels."""
