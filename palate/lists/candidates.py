"""The second stage of a list: the few eligible items that a signal thinks worth scoring."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Ints


class Candidates(NamedTuple):
    """In no order."""

    rows: Ints
    scores: Doubles
    bound: float
    """The signal scores no other eligible item higher."""


def scan(search: Callable[..., int], count: int, *arguments: Any) -> Candidates:
    """Run a kernel that keeps its best rows and scores by `kernels.best.offer`."""
    rows, scores = np.empty(count, np.int32), np.empty(count)
    found = search(*arguments, rows, scores)
    if found < count:
        return Candidates(rows[:found], scores[:found], -math.inf)
    return Candidates(rows, scores, scores[0])
