"""For each way to rank a list: which signal proposes, and how its candidates are scored."""

from palate.kernels.compile import Doubles, Records
from palate.lists.candidates import Candidates
from palate.lists.eligible import Eligible
from palate.lists.query import Query
from palate.signals.scorer import Scorer
from palate.signals.similar import most_similar


class Ranker:
    depth = 1
    """How many candidates to ask for at first, for each place in the list."""

    def propose(self, scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
        raise NotImplementedError

    def score(self, candidates: Candidates, predictions: Records) -> Doubles:
        """Never above the proposing signal's own score, which is what keeps lists exact."""
        return candidates.scores


class _Relevance(Ranker):
    """P(pick) × P(like)"""

    depth = 3

    def propose(self, scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
        return scorer.picks.propose(query.user.picks, eligible, count)

    def score(self, candidates: Candidates, predictions: Records) -> Doubles:
        scores: Doubles = candidates.scores * predictions["unrounded_like"]
        return scores


class _Rating(Ranker):
    def propose(self, scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
        return scorer.rating.propose(query.user.rating, eligible, count)


class _Similarity(Ranker):
    def propose(self, scorer: Scorer, query: Query, eligible: Eligible, count: int) -> Candidates:
        return most_similar(scorer.rating, scorer.picks, query.similar_to, eligible, count)


RANKERS = {"relevance": _Relevance(), "rating": _Rating(), "similarity": _Similarity()}
