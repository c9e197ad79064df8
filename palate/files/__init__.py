"""Import and export of ratings, users and items."""
