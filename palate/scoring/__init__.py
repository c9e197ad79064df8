"""From a model's item side and a user's ratings to predictions and lists. No database here."""
