"""Read files and queries, check them, and store their rows."""
