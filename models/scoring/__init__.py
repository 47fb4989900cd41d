"""From vectors to scores, and from scores to what may be said."""
