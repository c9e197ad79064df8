"""Items are similar when the same people rate them, and rate them alike."""

import math

import numpy as np

from palate.kernels.best import find_banned, offer, sort_best_first
from palate.kernels.compile import Doubles, Flags, Floats, Ints, kernel
from palate.kernels.linear import dot
from palate.scoring.model import COUNT, PICK_NORM
from palate.scoring.scorer import Eligible, Scorer

_TASTE_SHARE = 0.3
_RATINGS_FOR_HALF_TRUST = 5
_TINY = 1e-12


def similar(
    scorer: Scorer, row: int, eligible: Eligible, count: int, excluded: Ints
) -> tuple[Ints, Doubles]:
    """The closest rows, and their scores from -1 to 1."""
    rows, scores = np.empty(count, np.int32), np.empty(count)
    found = _closest(
        row, np.sort(excluded), *eligible, scorer.taste, scorer.traits, scorer.picks, rows, scores
    )
    return rows[:found], scores[:found]


@kernel
def _closest(
    row: int,
    banned: Ints,
    shelf_of_row: Ints,
    open_shelves: Flags,
    taste: Floats,
    traits: Floats,
    picks: Floats,
    rows: Ints,
    scores: Doubles,
) -> int:
    """A blend of two cosines, shrunk for items whose vectors rest on few ratings."""
    own_taste, own_picks = taste[row], picks[row]
    # The last column of `taste` is 1 for every item, so it is taken off each product.
    own_length = max(dot(taste, row, own_taste) - 1, 0)
    next_banned, found, worst = 0, 0, -np.inf
    for other in range(len(shelf_of_row)):
        if other == row or not open_shelves[shelf_of_row[other]]:
            continue
        trust = (traits[other, COUNT] + 1) / (traits[other, COUNT] + _RATINGS_FOR_HALF_TRUST)
        if trust <= worst:
            continue
        together = dot(picks, other, own_picks) / (
            traits[row, PICK_NORM] * traits[other, PICK_NORM] + _TINY
        )
        if trust * (_TASTE_SHARE + (1 - _TASTE_SHARE) * together) <= worst:
            continue
        lengths = own_length * max(dot(taste, other, taste[other]) - 1, 0)
        alike = (dot(taste, other, own_taste) - 1) / math.sqrt(lengths + 1e-6)
        score = trust * (_TASTE_SHARE * alike + (1 - _TASTE_SHARE) * together)
        is_banned, next_banned = find_banned(banned, next_banned, other)
        if score > worst and not is_banned:
            found, worst = offer(rows, scores, found, other, score)
    sort_best_first(rows, scores, found)
    return found
