"""Factor the table of what comes after what, by a randomised SVD."""

import numpy as np

from palate.kernels.lanes import padded
from palate.signals.flow import Flow
from palate.signals.sequence import Neighbours
from palate_trainer.data.dataset import Rows
from palate_trainer.numerics.product import product

_RANK = 64
_MOST_ROWS = 50_000
_SWEEPS = 3


def fit_flow(after: Neighbours) -> Flow:
    """Of the leading rows, which are the well-known items."""
    size = min(len(after.spans), _MOST_ROWS)
    starts = np.append(0, after.spans[:size, 1]).astype(np.int64)
    entries = after.entries[: starts[-1]]
    table = Rows(starts, entries["key"], entries["weight"]).where(entries["key"] < size)
    transposed = Rows.of(table.table(size).tocsc())
    targets = np.random.default_rng(0).standard_normal((size, _RANK), np.float32)
    for _ in range(_SWEEPS):
        targets = product(transposed, product(table, targets))
        squares, axes = np.linalg.eigh((wide := targets.astype(float)).T @ wide)
        lengths = np.sqrt(np.where(squares > 1e-9 * squares[-1], squares, np.inf))
        targets = targets @ (axes / lengths).astype(np.float32)
    sources = product(table, targets)
    return Flow(*(padded(np.pad(each, ((0, 1), (0, 0)))) for each in (sources, targets)))
