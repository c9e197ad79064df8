from palate_trainer.models.bayes.model import choose, fit

__all__ = ["choose", "fit"]
