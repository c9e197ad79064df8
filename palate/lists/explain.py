"""What each of a user's ratings did for an item's score."""

import numpy as np

from palate.kernels.compile import Doubles, Longs
from palate.lists.path import Listed
from palate.lists.query import Query
from palate.signals.scorer import Scorer

_NUDGE = 0.05
_MOST_RATINGS = 2_000


def contributions(scorer: Scorer, query: Query, listed: Listed) -> tuple[Longs, Doubles]:
    """The places in the history of its highest ratings, and listed items × those places.

    The latent score and P(pick) are both sums with a term for each rating. Each term is weighed
    by how fast the list's score moves with that sum.
    """
    user, (rows, scores, predicted) = query.user, listed
    places = np.sort(np.argsort(-user.history.ratings, kind="stable")[:_MOST_RATINGS])
    to_latent = scorer.rating.contributions(user.history, places, rows)
    # The user's bias moves every latent score one for one, which gives the slopes.
    nudged = user.rating.vector.copy()
    nudged[-1] += _NUDGE
    moved = scorer.rating.predict(user.rating._replace(vector=nudged), rows)
    if query.rank_by == "rating":
        slopes = (moved["rating"] - predicted["rating"]) / _NUDGE
        # A rating that is clipped at the top of the scale still has its reasons.
        return places, np.asarray(
            to_latent * np.maximum(slopes, 0.01 * scorer.model.rating.unit)[:, None]
        )
    like = predicted["like"]
    slopes = scores / like * (moved["like"] - like) / _NUDGE
    to_pick = scorer.picks.contributions(user.history, places, rows)
    return places, np.asarray(to_pick * like[:, None] + to_latent * slopes[:, None])
