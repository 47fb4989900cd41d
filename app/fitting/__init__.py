"""Fits every parameter that ships in `canthus/gallery/fitted`."""
