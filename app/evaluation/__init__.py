"""Measures recognition on labelled photos and videos."""
