"""Keeps events, serves them to subscribers, and backs them up."""
