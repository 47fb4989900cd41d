"""Video to events: sources, tracks, the bus, the classifier and subscribers."""
