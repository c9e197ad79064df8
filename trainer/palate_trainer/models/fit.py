"""What a rating model hands over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from palate.errors import FitFailed
from palate.kernels.compile import Doubles, Floats
from palate.kernels.lanes import padded_width
from palate.signals.groups import Grouping

_LARGEST_SANE_PARAMETER = 1e3


@dataclass(frozen=True)
class RatingFit:
    """What becomes a `RatingModel`, with items in the dataset's order.

    Every vector is `width_for(factors)` wide, with the bias last: see `with_bias`.
    """

    items: Floats
    """Each item's factors, and its offset where the bias goes."""
    prior_precision: Floats
    centre: float
    unit: float
    noise: float = 1.0
    calibration: Doubles = field(default_factory=lambda: np.empty((0, 2)))
    prior_mean: Floats | None = None
    typical_context: Floats | None = None
    precision_without_context: Floats | None = None
    context: Floats | None = None
    class_edges: Doubles = field(default_factory=lambda: np.empty(0))
    groupings: list[Grouping] = field(default_factory=list)
    group_effects: Floats | None = None
    cuts: Floats = field(default_factory=lambda: np.empty(0, np.float32))
    item_precision: Floats | None = None
    item_variance: Floats | None = None
    """Given only by a model that also estimates the items that nobody has rated."""
    item_covariance: Floats | None = None
    learning_curve: list[float] = field(default_factory=list)
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """Settings that were chosen alongside the fit, not before it."""
    notes: list[str] = field(default_factory=list)

    @classmethod
    def blank(cls, items: int) -> "RatingFit":
        """For a store without ratings."""
        zeros = with_bias(np.empty((items, 0)), 0)
        return cls(zeros, ridge_prior(zeros.shape[1], 1, 1), centre=0.0, unit=1.0)


def width_for(factors: int) -> int:
    return padded_width(factors + 1)


def with_bias(factors: np.ndarray, bias: np.ndarray | float) -> Floats:
    """Factors, then zeros up to the served width, then the bias."""
    wide = np.zeros((*factors.shape[:-1], width_for(factors.shape[-1])), np.float32)
    wide[..., : factors.shape[-1]], wide[..., -1] = factors, bias
    return wide


def ridge_prior(width: int, on_factors: float, on_bias: float) -> Floats:
    return np.diag(np.array([on_factors] * (width - 1) + [on_bias], np.float32))


def require_sane(*parameters: np.ndarray | float) -> None:
    if not all(np.all(np.abs(each) < _LARGEST_SANE_PARAMETER) for each in parameters):
        raise FitFailed(
            "The fit diverged: its parameters grew without bound. "
            "Lower `learning_rate` or `regularization`, or leave the settings unset."
        )
