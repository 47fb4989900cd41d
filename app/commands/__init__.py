"""The commands. Each module has `register(app)` and imports heavy libraries only when run."""
