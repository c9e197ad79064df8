"""Predict for a folded-in user, and find their best items exactly without scoring them all."""

import math

import numpy as np

from palate.kernels.best import find_banned, offer, sort_best_first
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Real, f32, kernel, routine
from palate.kernels.linear import dot
from palate.scoring.fold_in import (
    EXTRAS,
    NOISE_FACTOR,
    PICK_LENGTH,
    POPULARITY_WEIGHT,
    UNCERTAINTY,
)
from palate.scoring.link import HIGH, LOW, NOISE, ROUNDING, expected_rating, like_probability
from palate.scoring.model import (
    COUNT,
    LATER_POPULARITY,
    OFFSET,
    PICK_NORM,
    POPULARITY,
    PRECISION,
    VARIANCE,
)

# The columns of a result.
RATING, LIKE, SCORE = range(3)
TRUSTED_COUNT = 5
"""With fewer ratings than this, an item is marked down when lists rank by rating."""
_PICK_FLOOR = 1e-3
_ROUNDING_SLACK = 1.0001


@routine
def _latent(
    row: int, user: Floats, taste: Floats, traits: Floats, numbers: Doubles
) -> tuple[Real, Real]:
    """The item's score, and one over the standard deviation of a rating around it."""
    noise = f32(numbers[NOISE]) * user[NOISE_FACTOR] / traits[row, PRECISION]
    sharpness = f32(1) / f32(math.sqrt(noise + traits[row, VARIANCE] + user[UNCERTAINTY]))
    return traits[row, OFFSET] + dot(taste, row, user), sharpness


@kernel
def predict(
    rows: Ints,
    user: Floats,
    taste: Floats,
    traits: Floats,
    levels: Doubles,
    cuts: Floats,
    numbers: Doubles,
    out: Doubles,
) -> None:
    for j in range(len(rows)):
        score, sharpness = _latent(rows[j], user, taste, traits, numbers)
        rating = expected_rating(score, sharpness, levels, cuts, numbers)
        rounded = np.rint(rating * numbers[ROUNDING]) / numbers[ROUNDING]
        out[j, RATING] = min(max(rounded, numbers[LOW]), numbers[HIGH])
        out[j, LIKE] = np.rint(like_probability(score, sharpness, numbers) * 1e4) / 1e4


@kernel
def top(
    user: Floats,
    banned: Ints,
    shelf_of_row: Ints,
    open_shelves: Flags,
    by_rating: bool,
    rated_items: int,
    taste: Floats,
    traits: Floats,
    picks: Floats,
    levels: Doubles,
    cuts: Floats,
    numbers: Doubles,
    rows: Ints,
    out: Doubles,
) -> int:
    """Fill `rows` and `out` with the best eligible items, best first, and return how many.

    A row is eligible if its shelf is open and it is not in `banned`, which is sorted. Relevance is
    P(pick) × P(like). P(like) is below 1 and P(pick) is bounded by the lengths of two vectors.
    Rated rows fall in length, so the scan leaves them once none that remains could enter.
    """
    picked = user[taste.shape[1] : -EXTRAS]
    length, weight = user[PICK_LENGTH] * f32(_ROUNDING_SLACK), user[POPULARITY_WEIGHT]
    per_missing_rating = (numbers[HIGH] - numbers[LOW]) / (2 * TRUSTED_COUNT)
    scores = out[:, SCORE]
    row, next_banned, found, worst = -1, 0, 0, -np.inf
    while row + 1 < len(shelf_of_row):
        row += 1
        if not open_shelves[shelf_of_row[row]]:
            continue
        is_banned, next_banned = find_banned(banned, next_banned, row)
        if is_banned:
            continue
        if by_rating:
            doubt = max(TRUSTED_COUNT - traits[row, COUNT], 0) * per_missing_rating
            if numbers[HIGH] - doubt <= worst:
                continue
            score, sharpness = _latent(row, user, taste, traits, numbers)
            value = expected_rating(score, sharpness, levels, cuts, numbers) - doubt
        else:
            reach, popular = length * traits[row, PICK_NORM], weight * traits[row, POPULARITY]
            if reach + popular <= worst:
                if row < rated_items and reach + weight * traits[row, LATER_POPULARITY] <= worst:
                    row = rated_items - 1
                continue
            pick = max(dot(picks, row, picked) + popular, f32(_PICK_FLOOR) * popular)
            if pick <= worst:
                continue
            score, sharpness = _latent(row, user, taste, traits, numbers)
            value = pick * like_probability(score, sharpness, numbers)
        if value > worst:
            found, worst = offer(rows, scores, found, row, value)

    sort_best_first(rows, scores, found)
    predict(rows[:found], user, taste, traits, levels, cuts, numbers, out)
    return found
