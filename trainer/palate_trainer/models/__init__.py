"""The rating models, a family to a folder. Each has `choose` and `fit`, and sees only arrays."""
