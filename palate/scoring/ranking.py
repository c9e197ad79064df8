"""Predict for a folded-in user, and find their best items exactly without scoring them all."""

import math

import numpy as np

from palate.kernels.compile import (
    Doubles,
    Flags,
    Floats,
    Ints,
    Real,
    f32,
    kernel,
    routine,
)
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
    row, next_banned, found, worst = -1, 0, 0, -np.inf
    while row + 1 < len(shelf_of_row):
        row += 1
        if not open_shelves[shelf_of_row[row]]:
            continue
        while next_banned < len(banned) and banned[next_banned] < row:
            next_banned += 1
        if next_banned < len(banned) and banned[next_banned] == row:
            continue
        if by_rating:
            score, sharpness = _latent(row, user, taste, traits, numbers)
            doubt = max(1 - traits[row, COUNT] / TRUSTED_COUNT, 0) / 2
            value = expected_rating(score, sharpness, levels, cuts, numbers)
            value -= doubt * (numbers[HIGH] - numbers[LOW])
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
        if found < len(rows):
            rows[found], out[found, SCORE] = row, value
            found += 1
            if found == len(rows):
                _make_heap(rows, out, found)
                worst = out[0, SCORE]
        elif value > worst:
            _sink(rows, out, 0, found, row, value)
            worst = out[0, SCORE]

    _make_heap(rows, out, found)
    for last in range(found - 1, 0, -1):
        row, value = rows[last], out[last, SCORE]
        rows[last], out[last, SCORE] = rows[0], out[0, SCORE]
        _sink(rows, out, 0, last, row, value)
    predict(rows[:found], user, taste, traits, levels, cuts, numbers, out)
    return found


@routine
def _make_heap(rows: Ints, out: Doubles, size: int) -> None:
    for at in range(size // 2 - 1, -1, -1):
        _sink(rows, out, at, size, rows[at], out[at, SCORE])


@routine
def _sink(rows: Ints, out: Doubles, at: int, size: int, row: int, value: float) -> None:
    """Put (row, value) at or below `at` in a heap with the worst on top. Later rows lose ties."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            left, right = out[child, SCORE], out[child + 1, SCORE]
            child += right < left or (right == left and rows[child + 1] > rows[child])
        if value < out[child, SCORE] or (value == out[child, SCORE] and row > rows[child]):
            break
        rows[at], out[at, SCORE] = rows[child], out[child, SCORE]
        at = child
    rows[at], out[at, SCORE] = row, value
