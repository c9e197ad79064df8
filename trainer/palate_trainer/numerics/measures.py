"""The two measures by which models also choose their own settings."""

import numpy as np

from palate.kernels.compile import Doubles


def rmse(predicted: np.ndarray, actual: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def discounts(length: int) -> Doubles:
    return 1 / np.log2(np.arange(length) + 2)
