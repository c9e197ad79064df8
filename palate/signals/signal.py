"""What the ranker asks of a signal, and what a signal knows of a user."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from palate.contract.names import Basis
from palate.kernels.compile import Floats, Ints, Longs, f32, step
from palate.kernels.linear import add_row, four_dots
from palate.signals.history import History, Rated
from palate.signals.picks import UserPicks
from palate.signals.rating.drift import Drift
from palate.signals.rating.signal import UserFactors


class Profile(NamedTuple):
    """A user's history, and what is worth keeping of what the signals make of it."""

    history: History
    rated: Rated
    basis: Basis
    rating: UserFactors
    drift: Drift
    picks: UserPicks


class Signal:
    """Its module has the compiled steps that `lists/pool.py` gives the view to:

    - `propose(view, eligible)` gives a few rows.
    - `describe(view, rows, out)` fills features × rows. Rows are in order, and `out` is 0.
    - `credit(view, sources, rows, out)` fills rows × sources with what each adds, for a signal
      whose features are sums over the history.
    """

    FEATURES: ClassVar[tuple[str, ...]]

    def view(self, user: Profile, at: float) -> tuple[Any, ...]:
        """All that its steps read for one question. Plain tuples reach a kernel quickest."""
        raise NotImplementedError


Sources = tuple[Ints, Floats, Longs, Floats]
"""Rows of the history in order, and their shares. Then for each latest contact, its place among
those rows, and its weight over all the readings."""


@step
def weights_by_item(sources: Sources, depth: int) -> Floats:
    """Of each source, over so many of the latest contacts."""
    rows, _, places, strengths = sources
    weights = np.zeros(len(rows), np.float32)
    for contact, place in enumerate(places[:depth]):
        weights[place] += strengths[contact]
    return weights


@step
def weighted_products(
    own: Floats, rows: Ints, theirs: Floats, sources: Ints, weights: Floats, out: Floats
) -> None:
    """Fill rows × sources. A row beyond a table takes its last."""
    vectors = np.zeros((len(rows) + 3, own.shape[1]), np.float32)
    for n, row in enumerate(rows):
        add_row(vectors[n], f32(1), own, min(row, len(own) - 1))
    products = np.empty(len(vectors), np.float32)
    for j, source in enumerate(sources):
        if weights[j]:
            for n in range(0, len(rows), 4):
                four = four_dots(theirs, min(source, len(theirs) - 1), vectors, n)
                products[n], products[n + 1], products[n + 2], products[n + 3] = four
            for n in range(len(rows)):
                out[n, j] = weights[j] * products[n]
