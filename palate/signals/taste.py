"""The pick model and the rating model, as the ranker sees them."""

import math

import numpy as np

from palate.kernels.best import offer
from palate.kernels.bits import Bits, following
from palate.kernels.compile import Floats, Ints, Records, f32, kernel
from palate.kernels.linear import dot
from palate.kernels.spread import READINGS
from palate.signals.picks import PickSignal
from palate.signals.rating.link import like_probability
from palate.signals.rating.predict import latent_score
from palate.signals.rating.signal import RatingSignal
from palate.signals.signal import Profile, Signal, weighted_products, weights_by_item

_PROPOSED = 60
_SCANNED = 3_000
_RECENT_SHARE = 0.5
_TINY = 1e-12


class Taste(Signal):
    FEATURES = (
        *("pick last", "pick recent", "pick long", "cosine last", "cosine recent", "cosine long"),
        *("pick", "cosine"),
    )

    def __init__(self, picks: PickSignal) -> None:
        self._picks = picks

    def propose(self, view: Profile, eligible: Bits) -> Ints:
        picks = self._picks
        given = *view.picks, picks.vectors, picks.items, picks.rated_items
        history = view.history
        has_order = history.visits > 1 or history.visit_start < history.last_time
        return _nearest(*given, _RECENT_SHARE * has_order, eligible)

    def describe(self, view: Profile, rows: Ints, out: Floats) -> None:
        _describe(*view.picks, self._picks.vectors, self._picks.items, rows, out)

    def credit(self, user: Profile, sources: Ints, shares: Floats, rows: Ints) -> Floats:
        history, picks = user.history, self._picks
        weights = weights_by_item(history, sources, len(history.latest))
        weights += shares / np.float32(math.sqrt(max(history.items, 1)))
        weights *= picks.items["weight"][sources]
        return weighted_products(picks.vectors, rows, picks.vectors, sources, weights)


class Liking(Signal):
    FEATURES = ("like", "like against a stranger")

    def __init__(self, rating: RatingSignal) -> None:
        self._rating = rating

    def describe(self, view: Profile, rows: Ints, out: Floats) -> None:
        rating = self._rating
        _likes(
            *view.rating,
            rating.stranger.vector,
            rating.factors,
            rating.items,
            rating.link,
            rows,
            out,
        )


@kernel
def _nearest(
    picked: Floats,
    norm: float,
    popularity_weight: float,
    readings: Floats,
    vectors: Floats,
    items: Records,
    rated_items: int,
    recent_share: float,
    eligible: Bits,
) -> Ints:
    """To a blend of the whole history and the recent one.

    Rows fall in norm, so those that it leaves out are unlikely to win. It also scans the newest.
    """
    rows, scores = np.empty(_PROPOSED, np.int32), np.empty(_PROPOSED)
    recent = readings[1] * f32(recent_share / (math.sqrt(dot(readings, 1, readings[1])) + _TINY))
    blend = recent + picked * f32((1 - recent_share) / (norm + _TINY))
    length, newest = math.sqrt((blend * blend).sum()), 64 * len(eligible) - _SCANNED
    row, found, worst, left = following(eligible, -1), 0, 0.0, _SCANNED
    while row >= 0:
        if length * items[row].norm <= worst or not left:
            if row < rated_items:
                row, left = max(rated_items, newest) - 1, _SCANNED
        else:
            left, score = left - 1, dot(vectors, row, blend)
            if score > worst:
                found, worst = offer(rows, scores, found, row, score)
                worst = max(worst, 0.0)
        row = following(eligible, row)
    return rows[:found]


@kernel
def _describe(
    picked: Floats,
    norm: float,
    popularity_weight: float,
    readings: Floats,
    vectors: Floats,
    items: Records,
    rows: Ints,
    out: Floats,
) -> None:
    for reading in range(READINGS):
        vector = readings[reading]
        length = f32(math.sqrt(dot(readings, reading, vector)))
        for j, row in enumerate(rows):
            out[reading, j] = score = dot(vectors, row, vector)
            out[READINGS + reading, j] = score / (length * items[row].norm + f32(_TINY))
    for j, row in enumerate(rows):
        score = dot(vectors, row, picked)
        out[2 * READINGS, j] = score + popularity_weight * items[row].popularity
        out[2 * READINGS + 1, j] = score / (norm * items[row].norm + _TINY)


@kernel
def _likes(
    x: Floats,
    noise: float,
    variance: float,
    stranger: Floats,
    factors: Floats,
    items: Records,
    links: Records,
    rows: Ints,
    out: Floats,
) -> None:
    link = links[0]
    for j, row in enumerate(rows):
        score, inverse_std = latent_score(row, x, noise, variance, factors, items, link)
        out[0, j] = like_probability(score, inverse_std, link)
        out[1, j] = score - items[row].offset - dot(factors, row, stranger) - x[-1] + stranger[-1]
