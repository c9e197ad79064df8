"""A folded-in user's ratings: of given items, or the highest of all."""

import math

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, following
from palate.kernels.compile import (
    Doubles,
    Floats,
    Ints,
    Real,
    Records,
    brief_kernel,
    f32,
    kernel,
    routine,
)
from palate.kernels.linear import dot
from palate.signals.rating.link import expected_rating, like_probability

PREDICTION = np.dtype([("rating", "f8"), ("like", "f8")])
TRUSTED_COUNT = 5
"""With fewer ratings than this, an item is marked down when lists rank by rating."""


@routine
def latent_score(
    row: int, x: Floats, noise: Real, variance: Real, factors: Floats, items: Records, link: Records
) -> tuple[Real, Real]:
    """The item's score, and one over the standard deviation of a rating around it."""
    item = items[row]
    total = f32(link.noise) * f32(noise) / item.precision + item.variance + f32(variance)
    return item.offset + dot(factors, row, x), f32(1) / f32(math.sqrt(total))


@brief_kernel
def predict(
    x: Floats,
    noise: float,
    variance: float,
    factors: Floats,
    items: Records,
    links: Records,
    rows: Ints,
    out: Records,
) -> None:
    link = links[0]
    for j in range(len(rows)):
        score, inverse_std = latent_score(rows[j], x, noise, variance, factors, items, link)
        rounded = np.rint(expected_rating(score, inverse_std, link) * link.rounding) / link.rounding
        out[j].rating = min(max(rounded, link.low), link.high)
        out[j].like = np.rint(like_probability(score, inverse_std, link) * 1e4) / 1e4


@kernel
def best_rated(
    x: Floats,
    noise: float,
    variance: float,
    factors: Floats,
    items: Records,
    links: Records,
    eligible: Bits,
    rows: Ints,
    scores: Doubles,
) -> int:
    """Fill `rows` and `scores` with the best eligible items, and return how many there are."""
    link = links[0]
    per_missing_rating = (link.high - link.low) / (2 * TRUSTED_COUNT)
    row, found, worst = following(eligible, -1), 0, -np.inf
    while row >= 0:
        penalty = max(TRUSTED_COUNT - items[row].count, 0) * per_missing_rating
        if link.high - penalty > worst:
            score, inverse_std = latent_score(row, x, noise, variance, factors, items, link)
            value = expected_rating(score, inverse_std, link) - penalty
            if value > worst:
                found, worst = offer(rows, scores, found, row, value)
        row = following(eligible, row)
    sort_best_first(rows, scores, found)
    return found
