"""Keep the best rows of a scan, in a heap with the worst on top. Later rows lose ties."""

import numpy as np

from palate.kernels.compile import Doubles, Ints, routine


@routine
def offer(rows: Ints, scores: Doubles, kept: int, row: int, score: float) -> tuple[int, float]:
    """How many rows are kept after this one, and the score that the next must beat."""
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
