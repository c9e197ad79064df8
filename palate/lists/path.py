"""Every list, for any route or evaluation: query → eligible items → candidates → scores → rules."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Ints, Records
from palate.lists.eligible import Eligible, Shelves
from palate.lists.query import Query
from palate.lists.rankers import RANKERS
from palate.signals.scorer import Scorer


class Listed(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Doubles
    predictions: Records


def make_list(scorer: Scorer, shelves: Shelves, query: Query) -> Listed:
    eligible = _eligible(shelves, query)
    rows, scores = RANKERS[query.rank_by](scorer, query, eligible, query.offset + query.n)
    return _apply_rules(query, Listed(rows, scores, scorer.predict(query.user, rows)))


def _eligible(shelves: Shelves, query: Query) -> Eligible:
    rated = query.user.history.rows
    banned = rated if query.excluded is None else np.union1d(rated, query.excluded)
    return shelves.eligible(query.genres, query.only, banned)


def _apply_rules(query: Query, scored: Listed) -> Listed:
    if not (first := query.offset):
        return scored
    return Listed(scored.rows[first:], scored.scores[first:], scored.predictions[first:])
