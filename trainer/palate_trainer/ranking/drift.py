"""Learn how far a user's latest errors carry over to their next rating."""

import numpy as np

from palate.kernels.compile import Doubles
from palate.signals.rating.drift import read_drift, shifted
from palate_trainer.ranking.questions import Window
from palate_trainer.served import Served

_NUDGE = 0.1
_RIDGE = 3.0


def drift_lessons(window: Window, served: Served, most: int) -> list[Doubles]:
    """For each rating, what each weight would add to its prediction, and then its error."""
    log, rating, lessons = window.data.log, served.scorer.rating, []
    for row, user, item in window.raters(served, window.rating_rows(most)):
        if len(user.rated.rows):
            plain, nudged = (
                rating.predict(each, item)["rating"][0]
                for each in (user.rating, shifted(user.rating, _NUDGE))
            )
            terms = (
                read_drift(rating, user.rating, user.history).terms(log.times[row])
                * (nudged - plain)
                / _NUDGE
            )
            lessons.append(np.append(terms, log.ratings[row] - plain) / rating.model.unit)
    return lessons


def fit_drift(lessons: list[Doubles]) -> Doubles:
    if not lessons:
        return np.empty(0)
    terms, errors = (table := np.array(lessons))[:, :-1], table[:, -1]
    gram = terms.T @ terms + _RIDGE * np.eye(terms.shape[1])
    return np.asarray(np.linalg.solve(gram, terms.T @ errors))
