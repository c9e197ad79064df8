"""Each way to rank a list."""

from collections.abc import Callable

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.compile import Doubles, Floats, Ints, brief_kernel
from palate.lists.candidates import Candidates, scan
from palate.lists.eligible import Eligible
from palate.lists.pool import gather
from palate.lists.query import Query
from palate.signals.relevant import most_relevant
from palate.signals.scorer import Scorer
from palate.signals.similar import most_similar


def _relevance(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    """The pool in the ranker's order, and after it everything else by P(pick) × P(like)."""
    ranker, user = scorer.ranker, query.user
    if not ranker.can_rank(user.history.items):
        return most_relevant(scorer.picks, scorer.rating, user, eligible, count)
    pool = gather(scorer, query, eligible)
    rows, scores = scan(_likeliest, count, pool.rows, ranker.score(pool.features))
    if 0 < len(rows) < count:
        others = eligible._replace(banned=np.union1d(eligible.banned, pool.rows))
        more, lower = most_relevant(scorer.picks, scorer.rating, user, others, count - len(rows))
        lower *= 0.5 * scores[-1] / lower.max(initial=1e-30)
        rows, scores = np.append(rows, more), np.append(scores, lower)
    return Candidates(rows, scores)


@brief_kernel
def _likeliest(pool: Ints, logits: Floats, rows: Ints, scores: Doubles) -> int:
    """Each one's score is its chance of being the next one chosen from the pool."""
    found, worst = 0, -np.inf
    for j, logit in enumerate(logits):
        if logit > worst:
            found, worst = offer(rows, scores, found, pool[j], logit)
    sort_best_first(rows, scores, found)
    if found:
        best = np.float32(scores[0])
        scores[:found] = np.exp(scores[:found] - best) / np.exp(logits - best).sum()
    return found


def _rating(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return scorer.rating.propose(scorer.factors(query.user, query.at), eligible, count)


def _trending(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return scorer.trends.trending(query.user, eligible, count)


def _similarity(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return most_similar(scorer.rating, scorer.picks, query.similar_to, eligible, count)


RANKERS: dict[str, Callable[[Scorer, Query, Eligible, int], Candidates]] = {
    "relevance": _relevance,
    "rating": _rating,
    "trending": _trending,
    "similarity": _similarity,
}
