"""What `canthus bench` measures."""
