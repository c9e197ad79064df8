"""The few items that are worth scoring, and the orders that are made of them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.best import offer
from palate.kernels.bits import Bits, has, without_rows
from palate.kernels.compile import Doubles, Floats, Ints, brief_kernel

ALL_SCORED = 250
"""So few eligible items need no proposing."""


class Candidates(NamedTuple):
    """Best first, by the score of the search that proposed them."""

    rows: Ints
    scores: Doubles


Ranking = Callable[[Bits, int], Candidates]
"""One fixed order of the eligible items. It gives the first so many of any part of them.

Neither the order nor the scores depend on what is asked for, so pages neither repeat nor skip.
"""


def best_first(rows: Ints, scores: Doubles) -> Candidates:
    order = np.lexsort((rows, -scores))
    return Candidates(rows[order], scores[order])


def headed(head: Candidates, rest: Ranking) -> Ranking:
    """These in their order, and then all the others."""

    def ranking(among: Bits, count: int) -> Candidates:
        first = scan(_first_among, count, *head, among)
        if len(first.rows) == count:
            return first
        rows, scores = rest(without_rows(among, head.rows), count - len(first.rows))
        return Candidates(np.append(first.rows, rows), np.append(first.scores, scores))

    return ranking


def above(head: Candidates, rest: Ranking, eligible: Bits) -> Ranking:
    """As `headed`, for a `rest` on another scale: its best gets half of the head's last score."""
    if not len(head.rows):
        return rest

    def scaled(among: Bits, count: int) -> Candidates:
        rows, scores = rest(among, count)
        best = rest(without_rows(eligible, head.rows), 1).scores.max(initial=0)
        return Candidates(rows, scores * (0.5 * head.scores[-1] / (best or 1)))

    return headed(head, scaled)


@brief_kernel
def _first_among(head: Ints, given: Doubles, among: Bits, rows: Ints, scores: Doubles) -> int:
    found = 0
    for place, row in enumerate(head):
        if found == len(rows):
            break
        if has(among, row):
            rows[found], scores[found] = row, given[place]
            found += 1
    return found


def scan(search: Callable[..., int], count: int, *arguments: Any) -> Candidates:
    """Run a kernel that fills in its best rows and scores, and returns how many it found."""
    rows, scores = np.empty(count, np.int32), np.empty(count)
    found = search(*arguments, rows, scores)
    return Candidates(rows, scores) if found == count else Candidates(rows[:found], scores[:found])


@brief_kernel
def strongest(rows: Ints, readings: Floats, count: int, eligible: Bits) -> Ints:
    """The eligible rows whose readings add up to most, if above zero, in no order."""
    best, scores = np.empty(count, np.int32), np.empty(count)
    found, worst = 0, 0.0
    for j, row in enumerate(rows):
        score = 0.0
        for reading in range(readings.shape[1]):
            score += readings[j, reading]
        if score > worst and has(eligible, row):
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
