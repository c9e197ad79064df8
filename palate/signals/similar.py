"""Items are alike when the same people rate them, rate them alike, and they are described alike.

    score = w · behaviour + (1 − w · trust) · description²

Behaviour is shrunk by `trust`, which grows with an item's ratings, and w by the given item's own.
So the description decides for a new item, and little for a well-known one.
"""

import math

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, first_of, following, only_rows, rows_if_few
from palate.kernels.compile import Doubles, Floats, Ints, Records, kernel
from palate.kernels.linear import dot
from palate.lists.candidates import ALL_SCORED, Candidates, Headed, Ranking, best_first, scan
from palate.signals.scorer import Scorer

_RATING_SHARE = 0.3
_BEHAVIOUR_SHARE = 0.75
_RATINGS_FOR_HALF_TRUST = 5
_BY_BEHAVIOUR = 40
_SEARCHED_WHOLE, _WELL_KNOWN = 50_000, 12_000
_TINY = 1e-12


def alike(scorer: Scorer, row: int, eligible: Bits) -> Ranking:
    """Scored from -1 to 1. Beyond the closest by either measure, only behaviour counts."""
    rating, picks, content = scorer.rating, scorer.picks, scorer.content
    tables = rating.factors, rating.items, picks.vectors, picks.items
    kinds = content.kinds(row)
    weight = _BEHAVIOUR_SHARE * _trust(rating.items["count"][row].item()) if kinds else 1.0

    def by_behaviour(among: Bits, count: int) -> Candidates:
        rows, scores = scan(_closest, count, row, *tables, among)
        return Candidates(rows, weight * scores)

    searched = well_known(scorer, eligible)
    if not kinds and searched is eligible:
        return by_behaviour
    closest = by_behaviour(searched, len(rows_if_few(eligible, ALL_SCORED)) or _BY_BEHAVIOUR)
    found = closest.rows
    if searched is not eligible:  # What a rare item is chosen with may be as rare.
        found = np.concatenate(
            [found, *(s.of_item(row)["key"] for s in (scorer.after, scorer.before))]
        )
    pool, cosines = content.likeness(row, only_rows(eligible, found), eligible)
    rows, scores = by_behaviour(only_rows(eligible, pool), max(len(pool), 1))
    described = np.minimum(cosines[pool.searchsorted(rows)] / max(kinds, 1), 1)
    scores += (1 - weight * _trust(rating.items["count"][rows])) * described**2
    ahead = scores >= closest.scores.min(initial=np.inf)
    return Headed(best_first(rows[ahead], scores[ahead]), by_behaviour)


def well_known(scorer: Scorer, eligible: Bits) -> Bits:
    """What is searched first in a large catalogue, with the latest items. Rows fall in fame."""
    if scorer.size <= _SEARCHED_WHOLE:
        return eligible
    return first_of(eligible, _WELL_KNOWN, len(scorer.model.items.keys))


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
