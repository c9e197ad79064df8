"""Choose what to ask a new user: in turn, the item whose answer says most about their other likes.

An answer is a like, a dislike, or nothing for an item they do not know. Each choice is the best
linear predictor of what the earlier ones leave unexplained.
"""

import numpy as np

from palate.kernels.compile import Ints
from palate.signals.site import Survey
from palate_trainer.data.dataset import Dataset

_CONSIDERED, _CHOSEN = 500, 50
_USERS = 20_000
_DISLIKE = 0.3
_FRESH_SHARE = 0.6
"""An answer that the earlier ones mostly give away, such as a sequel's, is a dull question."""


def fit_survey(data: Dataset, row_of_column: Ints) -> Survey:
    known = np.argsort(-data.pickers, kind="stable")[
        : min(_CONSIDERED, np.count_nonzero(data.pickers))
    ]
    users = np.flatnonzero(data.picked.counts)
    shares = data.picked.table(data.items)[users[:: -(-len(users) // _USERS)]][:, known].toarray()
    likes = (shares >= 1).astype(np.float32)
    answers = np.maximum(likes, np.float32(_DISLIKE) * (shares > 0))
    # Which items someone likes orders their list. How many does not.
    likes /= np.sqrt(likes.sum(axis=1, keepdims=True) + 1)
    answers -= answers.mean(axis=0)
    among_answers, explained = (
        (answers.T @ answers).astype(float),
        (likes.T @ answers).astype(float),
    )
    np.fill_diagonal(explained, 0)
    chosen: list[int] = []
    at_first = among_answers.diagonal().copy()
    for _ in range(min(_CHOSEN, len(known))):
        variances = np.maximum(among_answers.diagonal(), 0) + 1e-3
        gains = np.einsum("ij,ij->j", explained, explained) / variances
        gains[variances < _FRESH_SHARE * at_first] *= 0.01
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        overlap = among_answers[best] / variances[best]
        explained -= np.outer(explained[:, best], overlap)
        among_answers -= np.outer(among_answers[best], overlap)
        explained[best] = 0
    return Survey(row_of_column[known[chosen]])
