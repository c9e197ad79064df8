"""Every list, for any route or evaluation: query → eligible items → candidates → scores → rules."""

from typing import NamedTuple

import numpy as np

from palate.kernels.best import best_places
from palate.kernels.compile import Doubles, Ints, Records
from palate.lists.eligible import Shelves
from palate.lists.query import Query
from palate.lists.rankers import RANKERS
from palate.signals.scorer import Scorer

_WIDENING = 4


class Listed(NamedTuple):
    """Best first."""

    rows: Ints
    scores: Doubles
    predictions: Records


def make_list(scorer: Scorer, shelves: Shelves, query: Query) -> Listed:
    rated = query.user.history.rows
    banned = rated if query.excluded is None else np.union1d(rated, query.excluded)
    eligible = shelves.eligible(query.genres, query.only, banned)

    ranker, wanted = RANKERS[query.rank_by], query.offset + query.n
    count = ranker.depth * wanted
    while True:
        candidates = ranker.propose(scorer, query, eligible, count)
        predictions = scorer.predict(query.user, candidates.rows)
        scores = ranker.score(candidates, predictions)
        places = np.empty(min(wanted, len(scores)), np.int64)
        if best_places(candidates.rows, scores, places) >= candidates.bound:
            break
        count *= _WIDENING  # An item that was not proposed could still earn a place.

    page = places[query.offset :]
    return Listed(candidates.rows[page], scores[page], predictions.take(page))
