"""A folded-in user's ratings: of given items, or the highest of all."""

import math

import numpy as np

from palate.kernels.best import find_banned, offer, sort_best_first
from palate.kernels.compile import (
    Doubles,
    Flags,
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
    shelf_of_row: Ints,
    open_shelves: Flags,
    banned: Ints,
    rows: Ints,
    scores: Doubles,
) -> int:
    """Fill `rows` and `scores` with the best eligible items, and return how many there are."""
    link = links[0]
    per_missing_rating = (link.high - link.low) / (2 * TRUSTED_COUNT)
    next_banned, found, worst = 0, 0, -np.inf
    for row in range(len(shelf_of_row)):
        penalty = max(TRUSTED_COUNT - items[row].count, 0) * per_missing_rating
        if link.high - penalty <= worst or not open_shelves[shelf_of_row[row]]:
            continue
        score, inverse_std = latent_score(row, x, noise, variance, factors, items, link)
        value = expected_rating(score, inverse_std, link) - penalty
        if value > worst:
            is_banned, next_banned = find_banned(banned, next_banned, row)
            if not is_banned:
                found, worst = offer(rows, scores, found, row, value)
    sort_best_first(rows, scores, found)
    return found
