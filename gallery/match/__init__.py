"""Compares a face with everyone who is enrolled."""
