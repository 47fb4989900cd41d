"""What finds and measures faces for a watcher: one kind for colour, and one for depth."""
