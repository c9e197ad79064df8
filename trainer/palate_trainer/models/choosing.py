"""Choose unset penalties on ratings held out from the training data."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from palate.errors import FitFailed
from palate.kernels.compile import Doubles, Flags
from palate_trainer.assembly import assemble
from palate_trainer.data.dataset import Dataset
from palate_trainer.models.fit import RatingFit
from palate_trainer.numerics.measures import rmse
from palate_trainer.served import Served
from palate_trainer.signals.picks import Picks

FEWEST_TO_HOLD_OUT = 50
_WORTHWHILE = 1e-4

Point = dict[str, float]


def hold_out(data: Dataset, seed: int, most: int) -> Flags:
    """A tenth of the ratings (more of small data), from just enough users to give `most`."""
    rng = np.random.default_rng([seed, data.size])
    share = 0.1 if data.size > 10_000 else 0.2
    users = rng.random(data.users) * share * data.size < most
    if not data.by_user.counts[users].any():
        users[:] = True
    held = np.repeat(users, data.by_user.counts)
    held[held] = rng.permutation(size := np.count_nonzero(held)) < share * size
    return held


class Validation:
    def __init__(self, data: Dataset, seed: int, most: int = 12_000) -> None:
        self.train, self.test = data.split(hold_out(data, seed, most))

    def predict(self, rating_fit: RatingFit) -> Doubles:
        model = assemble(self.train, rating_fit, Picks.none(self.train.items))
        return np.asarray(Served(model, self.train).predict(self.test)["rating"])

    def error(self, rating_fit: RatingFit) -> float:
        return rmse(self.predict(rating_fit), self.test.values)


class Axis(NamedTuple):
    """A setting to search, by multiplying or dividing `start` by `step` up to `reach` times."""

    start: float
    step: float
    reach: int = 4


def coordinate_search(error: Callable[[Point], float], axes: Mapping[str, Axis]) -> Point:
    """Walk each axis in turn while the error falls. Of two near-equal points, keep the first."""

    def safely(point: Point) -> float:
        try:
            return error(point)
        except FitFailed:
            return np.inf

    best = {name: axis.start for name, axis in axes.items()}
    lowest = error(best)
    for name, axis in axes.items():
        for step in (1 / axis.step, axis.step):
            trial = best
            for _ in range(axis.reach):
                trial = {**trial, name: float(f"{trial[name] * step:.3g}")}
                found = safely(trial)
                if found < lowest * (1 - _WORTHWHILE):
                    best, lowest = trial, found
                elif found > lowest * (1 + _WORTHWHILE) or step > 1:
                    break  # Only a tie goes on down: the penalty may still be zeroing everything.
            if best[name] != axis.start:
                break
    return best


def unset(settings: object, axes: Mapping[str, Axis]) -> dict[str, Axis]:
    return {name: axis for name, axis in axes.items() if getattr(settings, name) is None}


def starts(axes: Mapping[str, Axis]) -> Point:
    return {name: axis.start for name, axis in axes.items()}
