"""Keep the best rows of a scan, in a heap with the worst on top. Later rows lose ties."""

import numpy as np

from palate.kernels.compile import Doubles, Ints, Longs, i64, kernel, routine


@routine
def find_banned(banned: Ints, at: int, row: int) -> tuple[bool, int]:
    """Whether `row` is in the sorted `banned`, and the place to look from for a later row."""
    while at < len(banned) and banned[at] < row:
        at += 1
    return at < len(banned) and banned[at] == row, at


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


@kernel
def best_places(rows: Ints, scores: Doubles, places: Longs) -> float:
    """Fill `places` with the indices of the best, in order, and return the last one's score."""
    # Negated, so that the heap has the best on top.
    heap_rows, heap_scores = np.empty(len(rows), np.int64), np.empty(len(rows))
    for place in range(len(rows)):
        heap_rows[place], heap_scores[place] = -(i64(rows[place]) << 32 | place), -scores[place]
    _make_heap(heap_rows, heap_scores, len(rows))
    score = -np.inf
    for taken in range(len(places)):
        places[taken], score = -heap_rows[0] & 0xFFFFFFFF, -heap_scores[0]
        last = len(rows) - 1 - taken
        _sink(heap_rows, heap_scores, 0, last, heap_rows[last], heap_scores[last])
    return score


@routine
def _make_heap(rows: np.ndarray, scores: Doubles, size: int) -> None:
    for at in range(size // 2 - 1, -1, -1):
        _sink(rows, scores, at, size, rows[at], scores[at])


@routine
def _sink(rows: np.ndarray, scores: Doubles, at: int, size: int, row: int, score: float) -> None:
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
