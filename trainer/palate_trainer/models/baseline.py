"""Biases only: r ≈ μ + b_u + b_i, by ridge regression."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Ints, Longs, kernel, u32
from palate.model_settings import BaselineSettings
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.models.choosing import (
    FEWEST_TO_HOLD_OUT,
    Axis,
    Validation,
    coordinate_search,
    starts,
    unset,
)
from palate_trainer.models.fit import RatingFit, ridge_prior, with_bias
from palate_trainer.run import Run

_AXES = {"regularization": Axis(3, 2)}
_SWEEPS = 8


class Biases(NamedTuple):
    """In the dataset's units."""

    users: Floats
    items: Floats
    mean_square: float


def fit_biases(data: Dataset, ridge: float, standard: Rows | None = None) -> Biases:
    """Fitted to the ratings, or to `standard` if it gives other values in their place."""
    users, items = np.zeros(data.users, np.float32), np.zeros(data.items, np.float32)
    rows, centre, unit = (standard, 0.0, 1.0) if standard else (data.by_user, data.mean, data.unit)
    ridge = float(ridge)
    squares = _alternate(*rows, centre, data.by_item.counts + ridge, ridge, users, items)
    return Biases(users / unit, items / unit, squares / unit**2 / data.size)


@kernel
def _alternate(
    starts: Longs,
    columns: Ints,
    values: Floats,
    centre: float,
    item_weights: np.ndarray,
    ridge: float,
    users: Floats,
    items: Floats,
) -> float:
    sums = np.zeros(len(items), np.float64)
    squares = 0.0
    for sweep in range(_SWEEPS + 1):
        for user in range(len(users)):
            own, given = columns[starts[user] : starts[user + 1]], values[starts[user] :]
            total = 0.0
            for j in range(len(own) if sweep else 0):
                total += given[j] - centre - items[u32(own[j])]
            users[user] = total / (len(own) + ridge)
            bias = centre + users[user]
            for j in range(len(own)):
                if sweep < _SWEEPS:
                    sums[u32(own[j])] += given[j] - bias
                else:
                    squares += (given[j] - bias - items[u32(own[j])]) ** 2
        for item in range(len(items) if sweep < _SWEEPS else 0):
            items[item], sums[item] = sums[item] / item_weights[item], 0
    return squares


def noise_of(data: Dataset, sigma: float | None, biases: Biases | None = None) -> float:
    """The served noise: as given, or else what biases leave."""
    if sigma is not None:
        return max((sigma / data.unit) ** 2, 1e-4)
    return max((biases or fit_biases(data, 3.0)).mean_square, 1e-2)


def choose(name: str, data: Dataset, settings: BaselineSettings, run: Run) -> BaselineSettings:
    axes = unset(settings, _AXES)
    if not axes or data.size < FEWEST_TO_HOLD_OUT:
        return settings.model_copy(update=starts(axes))
    validation = Validation(data, settings.seed)
    best = coordinate_search(
        lambda point: validation.error(
            fit(name, validation.train, settings.model_copy(update=point), run.quiet(0))
        ),
        axes,
    )
    return settings.model_copy(update=best)


def fit(_name: str, data: Dataset, settings: BaselineSettings, run: Run) -> RatingFit:
    assert settings.regularization is not None
    biases = fit_biases(data, settings.regularization)
    run.progress(1)
    items = with_bias(np.empty((data.items, 0)), biases.items)
    return RatingFit(
        items=items,
        prior_precision=ridge_prior(items.shape[1], 1, settings.regularization),
        centre=data.mean,
        unit=data.unit,
        noise=noise_of(data, settings.sigma, biases),
        learning_curve=[data.unit * biases.mean_square**0.5],
    )
