"""Each way to rank a list."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, following, narrowed
from palate.kernels.compile import Doubles, Floats, Ints, brief_kernel, kernel
from palate.lists.candidates import Candidates, Headed, Ranking, above, best_first, scan
from palate.lists.pool import gather
from palate.lists.query import Query
from palate.lists.shelves import Shelves
from palate.signals.relevant import most_relevant
from palate.signals.scorer import Scorer
from palate.signals.similar import alike, well_known

_DOUBT = 0.01
"""This share is spread evenly over the pool, so that a boost can lift any of it."""
_HEAD = 100
_DAY = 86_400


def _relevance(scorer: Scorer, _shelves: Shelves, query: Query, eligible: Bits) -> Ranking:
    """The pool in the ranker's order, and after it everything else by P(pick) × P(like)."""
    rest = partial(most_relevant, scorer.picks, scorer.rating, query.user)
    if not scorer.ranker.can_rank(query.user.history.items):
        return rest
    pool = gather(scorer, query, eligible)
    query.pool = query.pool or pool
    logits = scorer.ranker.score(pool.features)
    return above(Candidates(*_chances(pool.rows, logits, logits.argsort())), rest, eligible)


@brief_kernel
def _chances(pool: Ints, logits: Floats, rising: np.ndarray) -> tuple[Ints, Doubles]:
    """Of being the next one chosen from the pool, best first."""
    rows, scores, total = np.empty_like(pool), np.empty(len(pool)), 0.0
    for place in range(len(pool)):
        j = rising[-1 - place]
        rows[place], scores[place] = pool[j], np.exp(logits[j] - logits[rising[-1]])
        total += scores[place]
    for place in range(len(pool)):
        scores[place] = (1 - _DOUBT) * scores[place] / total + _DOUBT / len(pool)
    return rows, scores


def _rating(scorer: Scorer, _shelves: Shelves, query: Query, eligible: Bits) -> Ranking:
    exact = partial(scorer.rating.propose, scorer.factors(query.user, query.at))
    best_known = well_known(scorer, eligible)
    return exact if best_known is eligible else Headed(exact(best_known, _HEAD), exact)


def _trending(scorer: Scorer, _shelves: Shelves, query: Query, _eligible: Bits) -> Ranking:
    return partial(scorer.trends.trending, query.user)


def _newest(_scorer: Scorer, shelves: Shelves, _query: Query, _eligible: Bits) -> Ranking:
    """Scored 1 for the newest of all, and a half for one that is a day older."""
    dates, newest = shelves.dates, shelves.newest

    def ranking(among: Bits, count: int) -> Candidates:
        rows, found = scan(_highest, count, dates, narrowed(among, shelves.latest, True))
        if len(rows) < count:
            rows, found = scan(_highest, count, dates, among)
        return Candidates(rows, 1 / (1 + np.maximum(newest - found, 0) / _DAY))

    return ranking


@kernel
def _highest(values: Doubles, eligible: Bits, rows: Ints, scores: Doubles) -> int:
    row, found, worst = following(eligible, -1), 0, -np.inf
    while row >= 0:
        if values[row] > worst:
            found, worst = offer(rows, scores, found, row, values[row])
        row = following(eligible, row)
    sort_best_first(rows, scores, found)
    return found


def _informative(scorer: Scorer, _shelves: Shelves, _query: Query, eligible: Bits) -> Ranking:
    rows = scorer.model.survey.rows
    head = Candidates(rows, 1 / np.arange(1, len(rows) + 1))
    return above(head, scorer.trends.most_liked, eligible)


def _alike(scorer: Scorer, _shelves: Shelves, query: Query, eligible: Bits) -> Ranking:
    return alike(scorer, query.similar_to, eligible)


def _together(scorer: Scorer, _shelves: Shelves, query: Query, eligible: Bits) -> Ranking:
    """What people choose just before or after the item, and then what is alike."""
    links = np.append(*(each.of_item(query.similar_to) for each in (scorer.after, scorer.before)))
    rows, index = np.unique(links["key"], return_inverse=True)
    strengths = np.bincount(index, links["weight"])
    rest = cache(partial(alike, scorer, query.similar_to, eligible))
    head = best_first(rows, strengths / (1 + strengths))
    return above(head, lambda among, count: rest()(among, count), eligible)


RANKERS: dict[str, Callable[[Scorer, Shelves, Query, Bits], Ranking]] = {
    "relevance": _relevance,
    "rating": _rating,
    "trending": _trending,
    "newest": _newest,
    "informative": _informative,
    "alike": _alike,
    "together": _together,
}
