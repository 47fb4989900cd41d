"""Finds faces, and turns them into the vectors that are compared."""
