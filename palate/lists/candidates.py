"""The second stage of a list: the few eligible items that a signal thinks worth scoring."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Ints


class Candidates(NamedTuple):
    """Best first, by the score of the search that proposed them."""

    rows: Ints
    scores: Doubles


def scan(search: Callable[..., int], count: int, *arguments: Any) -> Candidates:
    """Run a kernel that fills in its best rows and scores, and returns how many it found."""
    rows, scores = np.empty(count, np.int32), np.empty(count)
    found = search(*arguments, rows, scores)
    return Candidates(rows, scores) if found == count else Candidates(rows[:found], scores[:found])
