from palate_trainer.models.bcs.model import choose, fit

__all__ = ["choose", "fit"]
