"""Ratings and metadata as arrays."""
