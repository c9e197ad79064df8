"""For each way to rank a list, the search that proposes its candidates."""

from collections.abc import Callable

from palate.lists.candidates import Candidates
from palate.lists.eligible import Eligible
from palate.lists.query import Query
from palate.signals.relevant import most_relevant
from palate.signals.scorer import Scorer
from palate.signals.similar import most_similar


def _relevance(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return most_relevant(scorer, query.user, eligible, count)


def _rating(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return scorer.rating.propose(query.user.rating, eligible, count)


def _similarity(scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
    return most_similar(scorer.rating, scorer.picks, query.similar_to, eligible, count)


RANKERS: dict[str, Callable[[Scorer, Query, Eligible, int], Candidates]] = {
    "relevance": _relevance,
    "rating": _rating,
    "similarity": _similarity,
}
