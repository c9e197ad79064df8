"""What a model knows about items, and what it makes of a user. No database here."""
