"""Every list, for any route or evaluation: query → eligible items → candidates → scores → rules."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Ints, Records
from palate.lists.eligible import Eligible, Shelves
from palate.lists.query import Query
from palate.lists.rankers import RANKERS
from palate.lists.seen import barred
from palate.signals.scorer import Scorer


class Listed(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Doubles
    predictions: Records


def make_list(scorer: Scorer, shelves: Shelves, query: Query) -> Listed:
    eligible = find_eligible(scorer, shelves, query)
    rows, scores = RANKERS[query.rank_by](scorer, query, eligible, query.offset + query.n)
    return _apply_rules(query, Listed(rows, scores, scorer.predict(query.user, rows, query.at)))


def find_eligible(scorer: Scorer, shelves: Shelves, query: Query) -> Eligible:
    banned = barred(query, scorer.model.site.people_return)
    if query.excluded is not None:
        banned = np.union1d(banned, query.excluded)
    if query.seen == "only":
        own = query.user.history.touched["row"].copy()
        query.only = own if query.only is None else np.intersect1d(own, query.only)
    return shelves.eligible(query.genres, query.only, banned)


def _apply_rules(query: Query, scored: Listed) -> Listed:
    if not (first := query.offset):
        return scored
    return Listed(scored.rows[first:], scored.scores[first:], scored.predictions[first:])
