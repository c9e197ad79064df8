"""Compiled building blocks that training and serving share. They see only arrays."""
