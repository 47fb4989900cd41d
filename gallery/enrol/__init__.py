"""From the files that a user offers to a stored person."""
