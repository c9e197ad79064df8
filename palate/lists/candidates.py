"""The few items that are worth scoring, and the orders that are made of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.best import keep_best
from palate.kernels.bits import Bits, has, without_rows
from palate.kernels.compile import Doubles, Floats, Ints, brief_kernel, step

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


@dataclass(slots=True)
class Headed:
    """These in their order, and then all the others, of which none scores over the ceiling."""

    head: Candidates
    rest: Ranking
    ceiling: float = np.inf

    def __call__(self, among: Bits, count: int) -> Candidates:
        first = scan(_first_among, count, *self.head, among)
        if len(first.rows) == count:
            return first
        rows, scores = self.rest(without_rows(among, self.head.rows), count - len(first.rows))
        return Candidates(np.append(first.rows, rows), np.append(first.scores, scores))


def above(head: Candidates, rest: Ranking, eligible: Bits) -> Ranking:
    """As `Headed`, for a `rest` on another scale: its best gets half of the head's last score."""
    if not len(head.rows):
        return rest

    def scaled(among: Bits, count: int) -> Candidates:
        rows, scores = rest(among, count)
        best = rest(without_rows(eligible, head.rows), 1).scores.max(initial=0)
        return Candidates(rows, scores * (0.5 * head.scores[-1] / (best or 1)))

    return Headed(head, scaled, 0.5 * head.scores[-1])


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


@step
def strongest(rows: Ints, readings: Floats, count: int, eligible: Bits) -> Ints:
    """The eligible rows whose readings add up to most, if above zero, in no order."""
    best, sums = rows.copy(), np.empty(len(rows), np.float32)
    for j in range(len(rows)):
        sums[j] = (readings[j, 0] + readings[j, 1] + readings[j, 2]) * has(eligible, rows[j])
    return best[: keep_best(best, sums, count)]
