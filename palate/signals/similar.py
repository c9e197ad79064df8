"""Items are similar when the same people rate them, and rate them alike."""

import math

import numpy as np

from palate.kernels.best import find_banned, offer, sort_best_first
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Records, kernel
from palate.kernels.linear import dot
from palate.lists.candidates import Candidates, scan
from palate.lists.eligible import Eligible
from palate.signals.picks import PickSignal
from palate.signals.rating.signal import RatingSignal

_RATING_SHARE = 0.3
_RATINGS_FOR_HALF_TRUST = 5
_TINY = 1e-12


def most_similar(
    rating: RatingSignal, picks: PickSignal, row: int, eligible: Eligible, count: int
) -> Candidates:
    """Scored from -1 to 1."""
    tables = rating.factors, rating.items, picks.vectors, picks.items
    return scan(_closest, count, row, *tables, *eligible)


@kernel
def _closest(
    row: int,
    factors: Floats,
    rated: Records,
    vectors: Floats,
    picked: Records,
    shelf_of_row: Ints,
    open_shelves: Flags,
    banned: Ints,
    rows: Ints,
    scores: Doubles,
) -> int:
    """A blend of two cosines, shrunk for items whose vectors rest on few ratings."""
    own_factors, own_vector = factors[row], vectors[row]
    # The last column of `factors` is 1 for every item, so it is taken off each product.
    own_length = max(dot(factors, row, own_factors) - 1, 0)
    next_banned, found, worst = 0, 0, -np.inf
    for other in range(len(shelf_of_row)):
        if other == row or not open_shelves[shelf_of_row[other]]:
            continue
        trust = (rated[other].count + 1) / (rated[other].count + _RATINGS_FOR_HALF_TRUST)
        if trust <= worst:
            continue
        together = dot(vectors, other, own_vector) / (picked[row].norm * picked[other].norm + _TINY)
        if trust * (_RATING_SHARE + (1 - _RATING_SHARE) * together) <= worst:
            continue
        lengths = own_length * max(dot(factors, other, factors[other]) - 1, 0)
        alike = (dot(factors, other, own_factors) - 1) / math.sqrt(lengths + 1e-6)
        score = trust * (_RATING_SHARE * alike + (1 - _RATING_SHARE) * together)
        is_banned, next_banned = find_banned(banned, next_banned, other)
        if score > worst and not is_banned:
            found, worst = offer(rows, scores, found, other, score)
    sort_best_first(rows, scores, found)
    return found
