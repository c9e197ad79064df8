"""Keep the best rows of a scan. Later rows lose ties."""

import numpy as np

from palate.kernels.compile import Doubles, Floats, Ints, routine, step, u64

_INFINITY_BITS = 0x7F800000


@routine
def offer(rows: Ints, scores: Doubles, kept: int, row: int, score: float) -> tuple[int, float]:
    """To a heap with the worst on top. Gives its size, and the score that the next must beat."""
    if kept < len(rows):
        rows[kept], scores[kept] = row, score
        if kept + 1 < len(rows):
            return kept + 1, -np.inf
        _make_heap(rows, scores, len(rows))
    else:
        _sink(rows, scores, 0, kept, row, score)
    return len(rows), scores[0]


@routine
def sort_best_first(rows: Ints, scores: Doubles, kept: int) -> None:
    _make_heap(rows, scores, kept)
    for last in range(kept - 1, 0, -1):
        row, score = rows[last], scores[last]
        rows[last], scores[last] = rows[0], scores[0]
        _sink(rows, scores, 0, last, row, score)


@routine
def _make_heap(rows: Ints, scores: Doubles, size: int) -> None:
    for at in range(size // 2 - 1, -1, -1):
        _sink(rows, scores, at, size, rows[at], scores[at])


@routine
def _sink(rows: Ints, scores: Doubles, at: int, size: int, row: int, score: float) -> None:
    """Put (row, score) at or below `at`."""
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            left, right = scores[child], scores[child + 1]
            child += right < left or (right == left and rows[child + 1] > rows[child])
        if score < scores[child] or (score == scores[child] and row > rows[child]):
            break
        rows[at], scores[at] = rows[child], scores[child]
        at = child
    rows[at], scores[at] = row, score


@step
def keep_best(rows: Ints, scores: Floats, count: int) -> int:
    """Move up to so many with the highest scores above 0 to the front, in the order they have.

    Counting past a level never mispredicts a branch, so for dozens it is quicker than the heap.
    """
    bits = scores.view(np.int32)  # Floats above 0 rise with their bits.
    low, high, ties = -1, _INFINITY_BITS, count
    while high - low > 1 and ties:
        level, above = np.int32((low + high) >> 1) if low >= 0 else np.int32(0), np.int32(0)
        for j in range(len(bits)):
            above = np.int32(above + (bits[j] > level))
        if above > count:
            low = int(level)
        else:
            high, ties = int(level), (count - int(above)) * (int(level) > 0)
    kept = 0
    for j in range(len(bits)):
        is_tie = (bits[j] == high) & (ties > 0)
        is_kept, ties = (bits[j] > high) | is_tie, ties - is_tie
        rows[u64(kept)], bits[u64(kept)] = rows[j], bits[j]
        kept += is_kept
    return kept
