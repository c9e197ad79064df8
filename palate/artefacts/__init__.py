"""Model versions as they are stored."""
