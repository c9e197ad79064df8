"""The second stage of a list: the few eligible items that a signal thinks worth scoring."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.best import offer
from palate.kernels.compile import Doubles, Flags, Floats, Ints, brief_kernel
from palate.lists.eligible import is_eligible


class Candidates(NamedTuple):
    """Best first, by the score of the search that proposed them."""

    rows: Ints
    scores: Doubles


def scan(search: Callable[..., int], count: int, *arguments: Any) -> Candidates:
    """Run a kernel that fills in its best rows and scores, and returns how many it found."""
    rows, scores = np.empty(count, np.int32), np.empty(count)
    found = search(*arguments, rows, scores)
    return Candidates(rows, scores) if found == count else Candidates(rows[:found], scores[:found])


@brief_kernel
def strongest(
    rows: Ints, readings: Floats, count: int, shelf_of_row: Ints, open_shelves: Flags, banned: Ints
) -> Ints:
    """The eligible rows whose readings add up to most, if above zero, in no order."""
    best, scores = np.empty(count, np.int32), np.empty(count)
    found, worst = 0, 0.0
    for j, row in enumerate(rows):
        score = 0.0
        for reading in range(readings.shape[1]):
            score += readings[j, reading]
        if score > worst and is_eligible(row, shelf_of_row, open_shelves, banned):
            found, worst = offer(best, scores, found, row, score)
            worst = max(worst, 0.0)
    return best[:found]


@brief_kernel
def distinct(rows: Ints) -> Ints:
    """Of sorted rows, in place. Several times quicker than `np.unique` at this size."""
    found = 0
    for row in rows:
        if not found or rows[found - 1] != row:
            rows[found] = row
            found += 1
    return rows[:found]
