"""The gallery's database, and erasure from it."""
