from palate_trainer.models.sgd.model import choose, fit

__all__ = ["choose", "fit"]
