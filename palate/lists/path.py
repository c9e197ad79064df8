"""Every list, for any route or evaluation: query → eligible items → candidates → scores → rules."""

from functools import partial
from typing import NamedTuple

import numpy as np

from palate.kernels.bits import Bits, only_rows, set_rows
from palate.kernels.compile import Doubles, Ints, Records
from palate.lists.query import NO_RULES, Query
from palate.lists.rankers import RANKERS
from palate.lists.rules import apply_rules
from palate.lists.seen import bar_seen
from palate.lists.shelves import Shelves
from palate.signals.scorer import Scorer


class Listed(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Doubles
    predictions: Records


def make_list(scorer: Scorer, shelves: Shelves, query: Query) -> Listed:
    eligible, count = find_eligible(scorer, shelves, query), query.offset + query.n
    rank = partial(RANKERS[query.rank_by], scorer, shelves, query)
    if query.rules == NO_RULES:
        rows, scores = rank(eligible)(eligible, count)
    else:
        rows, scores = apply_rules(scorer, shelves, query.rules, rank, eligible, count)
    if query.offset:
        rows, scores = rows[query.offset :], scores[query.offset :]
    return Listed(rows, scores, scorer.predict(query.user, rows, query.at))


def find_eligible(scorer: Scorer, shelves: Shelves, query: Query) -> Bits:
    eligible = shelves.visible(query.conditions)
    bar_seen(eligible, query, scorer.model.site.people_return)
    if query.excluded is not None:
        set_rows(eligible, query.excluded, False)
    if query.similar_to >= 0:
        set_rows(eligible, np.array([query.similar_to], np.int32), False)
    if query.seen == "only":
        own = query.user.history.touched["row"].copy()
        query.only = own if query.only is None else np.intersect1d(own, query.only)
    return eligible if query.only is None else only_rows(eligible, query.only)
