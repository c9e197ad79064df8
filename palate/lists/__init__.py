"""The one way from a query to a list. `path.py` is the place to start."""
