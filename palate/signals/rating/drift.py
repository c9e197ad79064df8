"""Ratings in time: people drift, and anchor on what they have just rated.

A user's latest errors shift all their latent scores. The shift is strongest within a visit, and
fades over the weeks after it.
"""

import math
from typing import NamedTuple

import numpy as np

from palate.activity import RATING, UNDATED, VISIT_SECONDS
from palate.kernels.compile import Doubles, Floats, Records, brief_kernel
from palate.signals.history import History
from palate.signals.rating.link import expected_rating
from palate.signals.rating.predict import latent_score
from palate.signals.rating.signal import RatingSignal, UserFactors

_RATES = (0.5, 0.1, 0.02)
_REACH = 100
_FADING_SECONDS = 14 * 86_400


class Drift(NamedTuple):
    errors: Doubles
    """Running means of the latest errors, at each rate."""
    last_time: float

    def terms(self, at: float) -> Doubles:
        """What the model's `drift` weighs."""
        away = max(at - self.last_time, 0)
        return np.outer(
            (away <= VISIT_SECONDS, math.exp(-away / _FADING_SECONDS)), self.errors
        ).ravel()


NO_DRIFT = Drift(np.zeros(len(_RATES)), UNDATED)


def read_drift(rating: RatingSignal, user: UserFactors, history: History) -> Drift:
    return Drift(
        *_running_errors(history.touched, *user, rating.factors, rating.items, rating.link)
    )


def shifted(user: UserFactors, shift: float) -> UserFactors:
    """The user's bias moves every latent score one for one."""
    vector = user.vector.copy()
    vector[-1] += shift
    return UserFactors(vector, user.noise, user.variance)


def as_of(rating: RatingSignal, user: UserFactors, drift: Drift, at: float) -> UserFactors:
    if not len(rating.model.drift) or at - drift.last_time > 20 * _FADING_SECONDS:
        return user
    return shifted(user, float(rating.model.drift @ drift.terms(at)))


@brief_kernel
def _running_errors(
    touched: Records,
    x: Floats,
    noise: float,
    variance: float,
    factors: Floats,
    items: Records,
    links: Records,
) -> tuple[Doubles, float]:
    link, means, last_time = links[0], np.zeros(len(_RATES)), UNDATED
    for item in touched:
        if item.kind == RATING and item.steps < _REACH and item.time > UNDATED:
            score, inverse_std = latent_score(item.row, x, noise, variance, factors, items, link)
            error = (item.rating - expected_rating(score, inverse_std, link)) / link.unit
            for n, rate in enumerate(_RATES):
                means[n] += rate * (1 - rate) ** item.steps * error
            last_time = max(last_time, item.time)
    return means, last_time
