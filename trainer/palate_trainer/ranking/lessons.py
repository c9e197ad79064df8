"""Ask a round's questions, and keep what the signals said beside the right answers."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Ints, brief_kernel
from palate.lists.query import Query
from palate_trainer.ranking.questions import Question, Round
from palate_trainer.run import Run
from palate_trainer.served import Served

CANDIDATES = 96
_WORTH_OF_A_STEP_TOWARD_THE_GOAL = 0.1
_SHORTENED = 0.15
_SHORT_HISTORIES = (1, 1, 2, 3, 5, 10)


class Lessons(NamedTuple):
    features: Floats
    """Questions × features × CANDIDATES."""
    gains: Floats
    """Questions × CANDIDATES: above 0 for an answer, and -1 where there is no candidate."""
    is_start: np.ndarray


def take_lessons(part: Round, served: Served, most: int, run: Run) -> Lessons:
    data, scorer, log = part.data, served.scorer, part.data.log
    rng = np.random.default_rng(0)
    worth = data.type_weights[log.kinds] / data.type_weights.max()
    if data.goal:
        worth = np.where(
            data.is_success, np.float32(1), np.float32(_WORTH_OF_A_STEP_TOWARD_THE_GOAL)
        )
    features = np.empty((most, len(scorer.features), CANDIDATES), np.float32)
    gains, is_start, taken = np.empty((most, CANDIDATES), np.float32), np.empty(most, bool), 0
    for asked, question in enumerate(part.ask(served, data.is_positive, most)):
        if not asked % 256:
            run.progress(asked / most)
        pool = served.pool(_query(served, question, rng))
        answers = served.row_of_column[log.columns[question.answers]], worth[question.answers]
        is_start[taken] = question.moment == "visit_start"
        taken += _keep(
            pool.rows,
            pool.features,
            *answers,
            rng.random(len(pool.rows)),
            features[taken],
            gains[taken],
        )
    return Lessons(features[:taken], gains[:taken], is_start[:taken])


def _query(served: Served, question: Question, rng: np.random.Generator) -> Query:
    """Some histories are cut short, since few sites have enough newcomers to learn from."""
    past, excluded = served.past(question.user), None
    if len(past.rows) > 2 * max(_SHORT_HISTORIES) and rng.random() < _SHORTENED:
        kept = _SHORT_HISTORIES[rng.integers(len(_SHORT_HISTORIES))]
        past, excluded = past.take(slice(-kept, None)), past.rows
    user = served.scorer.profile(past, served.data.attributes[question.user])
    return Query(user, 0, at=question.at, excluded=excluded)


@brief_kernel
def _keep(
    rows: Ints,
    pool: Floats,
    answers: Ints,
    worth: Floats,
    luck: np.ndarray,
    features: Floats,
    gains: Floats,
) -> bool:
    """A sample of the pool, with an answer in it. False if the pool holds none."""
    own = np.zeros(len(rows), np.float32)
    for n, answer in enumerate(answers):
        at = np.searchsorted(rows, answer)
        if at < len(rows) and rows[at] == answer:
            own[at] = max(own[at], worth[n])
    if not own.any():
        return False
    # Answers go first, but only so many that they leave room for the rest.
    luck[np.argsort(luck - (own > 0))[: CANDIDATES // 4]] -= 1
    kept = np.argsort(luck)[:CANDIDATES]
    gains[:] = -1
    for j in range(CANDIDATES):
        features[:, j] = pool[:, kept[j % len(kept)]]
        if j < len(kept):
            gains[j] = own[kept[j]]
    return True
