"""Arithmetic that several models share."""
