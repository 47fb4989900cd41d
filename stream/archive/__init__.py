"""Replays recordings: cuts them into pieces, shares those out, and joins their events."""
