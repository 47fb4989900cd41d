"""The front doors: command line, settings, web, bridges, evaluation and demo."""
