"""What the trainer process does, and when."""
