"""Two leanings that the next click does not teach, and that a reader of a list expects.

Each training takes as much of each as its own lessons can afford.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from palate.lists.ranker import Ranker, standardise
from palate.signals.content import GENRE_FIT
from palate.signals.trends import POPULARITY
from palate_trainer.numerics.measures import discounts
from palate_trainer.ranking.lessons import Lessons
from palate_trainer.ranking.network import side_by_side

_POWERS = (0.1, 0.2, 0.3)
_LOYALTIES = (1, 2, 3, 4)
_DISCOUNT_MAY_COST, _LOYALTY_MAY_COST = 0.01, 0.025
_QUESTIONS = 6_000
_LIST = 5
"""Lessons hold about half of each pool."""


def with_discount(ranker: Ranker, lessons: Lessons) -> tuple[Ranker, float]:
    """Divide scores by a power of popularity. Visit starts must afford it as well as the rest."""
    per_power = -np.log(2)  # Inputs are logarithms to base 2.
    amounts = [power * per_power for power in _POWERS]
    ranker, amount = _lean(
        ranker, lessons, POPULARITY, amounts, lessons.is_start, _DISCOUNT_MAY_COST
    )
    return ranker, round(amount / per_power, 2)


def with_loyalty(ranker: Ranker, lessons: Lessons) -> Ranker:
    """Someone whose ratings praise a few genres expects more of them, not the blockbusters that
    most people go on to."""
    together = np.zeros_like(lessons.is_start)
    return _lean(ranker, lessons, GENRE_FIT, _LOYALTIES, together, _LOYALTY_MAY_COST)[0]


def _lean(
    ranker: Ranker,
    lessons: Lessons,
    name: str,
    amounts: Sequence[float],
    groups: np.ndarray,
    may_cost: float,
) -> tuple[Ranker, float]:
    """Add the largest multiple of a feature to the score that costs each group so little nDCG."""
    feature = ranker.features.index(name)
    if not (per_std := ranker.scaling["per_std"][feature]):
        return ranker, 0.0
    some = slice(None, None, -(-len(lessons.gains) // _QUESTIONS))
    gains, inputs = (
        lessons.gains[some],
        standardise(side_by_side(lessons.features[some]), ranker.scaling),
    )
    scores = np.where(gains < 0, -np.inf, ranker.forward(inputs).reshape(gains.shape))
    values, wanted = inputs[feature].reshape(gains.shape) / per_std, np.maximum(gains, 0)
    ideal = np.sort(wanted)[:, : -_LIST - 1 : -1] @ discounts(_LIST)

    def ndcg(amount: float) -> np.ndarray:
        best = np.argsort(-scores - amount * values)[:, :_LIST]
        return np.bincount(
            groups[some], np.take_along_axis(wanted, best, 1) @ discounts(_LIST) / ideal
        )

    enough = (1 - may_cost) * ndcg(0)
    amount = [0.0, *takewhile(lambda each: (ndcg(each) >= enough).all(), amounts)][-1]
    direct = ranker.direct.copy()
    direct[feature] += amount / per_std
    return replace(ranker, direct=direct), amount
