"""The trainer: from the database to model versions."""
