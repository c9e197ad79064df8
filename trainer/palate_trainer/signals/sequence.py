"""Count what comes soon after each item, and soon before it.

A pair d steps apart in one user's log counts 1/d. The count of a → b is then divided by powers of
how often a and b are chosen at all, and each item keeps its strongest neighbours.
"""

import numpy as np

from palate.kernels.best import offer
from palate.kernels.compile import Floats, Ints, Longs, Records, kernel
from palate.kernels.spread import ENTRY
from palate.signals.descriptions import spans_of
from palate.signals.sequence import Neighbours
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.log import places_by_owner

_STEPS = 12
_KEPT = 100
_SOURCE_DAMPING, _TARGET_DAMPING = 0.7, 0.2


def fit_sequence(data: Dataset, row_of_column: Ints) -> tuple[Neighbours, Neighbours]:
    """After, and before."""
    log, rows = data.log, row_of_column[data.log.columns]
    # However often one user repeats a pair, it counts for little more than once.
    weights = data.shares / (1 + log.contacts["earlier"].astype(np.float32))
    counts = np.bincount(rows, weights, data.items) + 3
    starts = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=data.items))])
    where = places_by_owner(rows, starts)
    dampings = counts**-_SOURCE_DAMPING, counts**-_TARGET_DAMPING
    given = starts, where, log.users, rows, weights, *dampings
    after, before = (_neighbours(*given, direction) for direction in (1, -1))
    return Neighbours(spans_of(after[0]), after[1]), Neighbours(spans_of(before[0]), before[1])


@kernel
def _neighbours(
    starts: Longs,
    where: Ints,
    users: Ints,
    rows: Ints,
    weights: Floats,
    source_damping: np.ndarray,
    target_damping: np.ndarray,
    direction: int,
) -> tuple[Longs, Records]:
    items = len(starts) - 1
    entries: Records = np.empty(np.minimum(np.diff(starts) * _STEPS, _KEPT).sum(), ENTRY)
    ends, sums, met = np.zeros(items + 1, np.int64), np.zeros(items), np.empty(items, np.int32)
    best, scores = np.empty(_KEPT, np.int32), np.empty(_KEPT)
    for item in range(items):
        found = 0
        for at in where[starts[item] : starts[item + 1]]:
            for step in range(1, _STEPS + 1):
                other = at + direction * step
                if not 0 <= other < len(rows) or users[other] != users[at]:
                    break
                weight = weights[at] * weights[other] / step
                if weight and rows[other] != item:
                    if not sums[rows[other]]:
                        met[found] = rows[other]
                        found += 1
                    sums[rows[other]] += weight
        kept, worst = 0, 0.0
        for row in met[:found]:
            score = sums[row] * source_damping[item] * target_damping[row]
            if score > worst:
                kept, worst = offer(best, scores, kept, row, score)
            sums[row] = 0
        for j in range(kept):
            entries[ends[item] + j].key, entries[ends[item] + j].weight = best[j], scores[j]
        ends[item + 1] = ends[item] + kept
    return ends, entries[: ends[items]].copy()
