"""What each of a user's ratings did for an item's score, from the terms of their fold-in."""

import numpy as np

from palate.kernels.compile import Doubles, Ints
from palate.scoring.fold_in import CLASS, CONTEXT_SHARE, PICK_SHARE, PULL
from palate.scoring.ranking import LIKE, RATING, SCORE
from palate.scoring.scorer import Profile, Scorer

_NUDGE = 0.05


def contributions(
    scorer: Scorer, profile: Profile, rows: Ints, results: Doubles, by_rating: bool
) -> Doubles:
    """Listed items × rated items, given the results of `Scorer.top`.

    The latent score and P(pick) are both sums with a term for each rating. Each term is weighed
    by how fast the list's score moves with that sum.
    """
    model, rated = scorer.model, profile.rows
    _, terms, factor = scorer.solve(rated, profile.ratings, profile.groups)
    pulls = terms[PULL, :, None] * scorer.taste[rated]
    if len(in_context := np.flatnonzero(terms[CONTEXT_SHARE])):
        context = model.context[terms[CLASS, in_context].astype(int), rated[in_context]]
        pulls[in_context] += (
            terms[CONTEXT_SHARE, in_context, None] * context @ model.prior_precision[0]
        )
    upper = np.triu(factor, 1) + np.diag(1 / factor.diagonal())
    to_latent = np.linalg.solve(upper.T @ upper, scorer.taste[rows].T).T @ pulls.T

    # The user's bias moves every latent score one for one, which gives the slopes.
    nudged = profile.vector.copy()
    nudged[scorer.taste.shape[1] - 1] += _NUDGE
    slopes = (scorer.predict(profile._replace(vector=nudged), rows) - results[:, :SCORE]) / _NUDGE
    if by_rating:
        # A rating that is clipped at the top of the scale still has its reasons.
        return np.asarray(to_latent * np.maximum(slopes[:, [RATING]], 0.01 * model.unit))
    to_pick = (scorer.picks[rows] @ scorer.picks[rated].T) * terms[PICK_SHARE]
    pick = results[:, [SCORE]] / results[:, [LIKE]]
    return np.asarray(to_pick * results[:, [LIKE]] + to_latent * pick * slopes[:, [LIKE]])
