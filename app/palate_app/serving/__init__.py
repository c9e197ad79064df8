"""Answers from the live model and the database as it is now."""
