"""A worker's side: cameras, their frames, and what is drawn on them."""
