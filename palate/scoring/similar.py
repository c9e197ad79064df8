"""Items are similar when the same people rate them, and rate them alike."""

import math

import numpy as np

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
    scores = np.full(len(eligible.shelf_of_row), -np.inf)
    _score(row, *eligible, scorer.taste, scorer.traits, scorer.picks, scores)
    scores[excluded[excluded < len(scores)]] = -np.inf
    cutoff = np.partition(scores, -count)[-count] if count < len(scores) else -np.inf
    rows = np.flatnonzero(scores >= max(cutoff, -2))
    rows = rows[np.argsort(-scores[rows], kind="stable")[:count]]
    return rows.astype(np.int32), scores[rows]


@kernel
def _score(
    row: int,
    shelf_of_row: Ints,
    open_shelves: Flags,
    taste: Floats,
    traits: Floats,
    picks: Floats,
    scores: Doubles,
) -> None:
    """A blend of two cosines, shrunk for items whose vectors rest on few ratings."""
    own_taste, own_picks = taste[row], picks[row]
    # The last column of `taste` is 1 for every item, so it is taken off each product.
    own_length = max(dot(taste, row, own_taste) - 1, 0)
    for other in range(len(shelf_of_row)):
        if other != row and open_shelves[shelf_of_row[other]]:
            lengths = own_length * max(dot(taste, other, taste[other]) - 1, 0)
            alike = (dot(taste, other, own_taste) - 1) / math.sqrt(lengths + 1e-6)
            together = dot(picks, other, own_picks) / (
                traits[row, PICK_NORM] * traits[other, PICK_NORM] + _TINY
            )
            trust = (traits[other, COUNT] + 1) / (traits[other, COUNT] + _RATINGS_FOR_HALF_TRUST)
            scores[other] = trust * (_TASTE_SHARE * alike + (1 - _TASTE_SHARE) * together)
