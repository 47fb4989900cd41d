"""Starts, commands and supervises the workers and the classifier."""
