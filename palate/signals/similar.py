"""Items are alike when the same people rate them, rate them alike, and they are described alike.

    score = w · behaviour + (1 − w · trust) · description²

Behaviour is shrunk by `trust`, which grows with an item's ratings, and w by the given item's own.
So the description decides for a new item, and little for a well-known one.
"""

import math

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, following, only_rows, rows_if_few
from palate.kernels.compile import Doubles, Floats, Ints, Records, kernel
from palate.kernels.linear import dot
from palate.lists.candidates import ALL_SCORED, Candidates, Ranking, best_first, headed, scan
from palate.signals.scorer import Scorer
from palate.signals.terms import TAG

_RATING_SHARE = 0.3
_BEHAVIOUR_SHARE = 0.75
_RATINGS_FOR_HALF_TRUST = 5
_BY_BEHAVIOUR = 40
_TINY = 1e-12


def alike(scorer: Scorer, row: int, eligible: Bits) -> Ranking:
    """Scored from -1 to 1. Beyond the closest by either measure, only behaviour counts."""
    rating, picks, content = scorer.rating, scorer.picks, scorer.content
    tables = rating.factors, rating.items, picks.vectors, picks.items
    view = content.view_of_item(row)
    terms = scorer.model.content.vocabulary[view[0].keys].tolist()
    kinds = len({term >= TAG for term in terms})
    weight = _BEHAVIOUR_SHARE * _trust(rating.items["count"][row].item()) if kinds else 1.0

    def by_behaviour(among: Bits, count: int) -> Candidates:
        rows, scores = scan(_closest, count, row, *tables, among)
        return Candidates(rows, weight * scores)

    if not kinds:
        return by_behaviour
    closest = by_behaviour(eligible, len(rows_if_few(eligible, ALL_SCORED)) or _BY_BEHAVIOUR)
    pool = np.concatenate([closest.rows, content.propose(view, eligible)])
    rows, scores = by_behaviour(only_rows(eligible, pool), max(len(pool), 1))
    described = np.minimum(np.add(*content.likeness(view, rows)) / kinds, 1)
    scores += (1 - weight * _trust(rating.items["count"][rows])) * described**2
    ahead = scores >= closest.scores.min(initial=np.inf)
    return headed(best_first(rows[ahead], scores[ahead]), by_behaviour)


def _trust(counts: Floats) -> Floats:
    return (counts + 1) / (counts + _RATINGS_FOR_HALF_TRUST)


@kernel
def _closest(
    row: int,
    factors: Floats,
    rated: Records,
    vectors: Floats,
    picked: Records,
    eligible: Bits,
    rows: Ints,
    scores: Doubles,
) -> int:
    """A blend of two cosines, shrunk for items whose vectors rest on few ratings."""
    own_factors, own_vector = factors[row], vectors[row]
    # The last column of `factors` is 1 for every item, so it is taken off each product.
    own_length = max(dot(factors, row, own_factors) - 1, 0)
    other, found, worst = -1, 0, -np.inf
    while True:
        other = following(eligible, other)
        if other < 0:
            break
        trust = (rated[other].count + 1) / (rated[other].count + _RATINGS_FOR_HALF_TRUST)
        if trust <= worst:
            continue
        together = dot(vectors, other, own_vector) / (picked[row].norm * picked[other].norm + _TINY)
        if trust * (_RATING_SHARE + (1 - _RATING_SHARE) * together) <= worst:
            continue
        lengths = own_length * max(dot(factors, other, factors[other]) - 1, 0)
        rated_alike = (dot(factors, other, own_factors) - 1) / math.sqrt(lengths + 1e-6)
        score = trust * (_RATING_SHARE * rated_alike + (1 - _RATING_SHARE) * together)
        if score > worst:
            found, worst = offer(rows, scores, found, other, score)
    sort_best_first(rows, scores, found)
    return found
