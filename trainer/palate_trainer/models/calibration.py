"""P(like) for the models that predict only a rating: a probit curve for each possible threshold."""

import numpy as np
from scipy.special import ndtr

from palate.kernels.compile import Doubles
from palate_trainer.numerics.measures import rmse

_RATINGS_WORTH_THE_START = 10
_STEPS = 8
_SMALLEST_SLOPE = 0.05


def calibrate(predicted: Doubles, actual: np.ndarray, edges: Doubles) -> list[tuple[float, float]]:
    """For each edge, (even, spread): P(above) = Φ((predicted − even) / spread).

    It starts from normal errors of the held-out size, and stays near that on little evidence.
    """
    sigma = max(rmse(predicted, actual), 0.01 * np.ptp(edges), 1e-9)
    curves = []
    for edge in edges:
        shift, slope = _probit((predicted - edge) / sigma, actual > edge)
        spread = sigma / max(slope, _SMALLEST_SLOPE)
        curves.append((float(edge - shift * spread), float(spread)))
    return curves


def _probit(scores: Doubles, is_above: np.ndarray) -> Doubles:
    """Fisher scoring for Φ(shift + slope · score)."""
    design = np.stack([np.ones(len(scores)), scores])
    weights = start = np.array([0.0, 1.0])
    for _ in range(_STEPS):
        z = np.clip(weights @ design, -4, 4)
        chance, density = ndtr(z), np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        pull = density / (chance * (1 - chance))
        gradient = design @ (pull * (is_above - chance)) - _RATINGS_WORTH_THE_START * (
            weights - start
        )
        information = (design * pull * density) @ design.T + _RATINGS_WORTH_THE_START * np.eye(2)
        weights = weights + np.linalg.solve(information, gradient)
    return weights
