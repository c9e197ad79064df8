"""Splitting a kernel's independent rows among threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from palate.kernels.compile import Longs

_SMALLEST_SHARE = 8_000
_SHARES_PER_THREAD = 6
_COST_OF_A_ROW = 30


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "palate-kernel")


def row_shares(starts: Longs, threads: int) -> list[tuple[int, int]]:
    """Ranges of rows with about equal work, given where each row's entries start."""
    work = starts + _COST_OF_A_ROW * np.arange(len(starts))
    count = min(_SHARES_PER_THREAD * threads, 1 + int(work[-1]) // _SMALLEST_SHARE)
    cuts = np.searchsorted(work, np.linspace(0, work[-1], (count if threads > 1 else 1) + 1))
    return list(pairwise(np.unique(cuts).tolist()))


def run_shares(
    threads: int, shares: list[tuple[int, int]], work: Callable[..., None], *arguments: Any
) -> None:
    """Call `work(first, last, *arguments)` for every share and wait for all."""
    waiting = iter(shares)

    def drain() -> None:
        for first, last in waiting:
            work(first, last, *arguments)

    others = [_pool(threads).submit(drain) for _ in range(min(threads, len(shares)) - 1)]
    drain()
    for other in others:
        other.result()
