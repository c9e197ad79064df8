"""What the ranker asks of a signal, and what a signal knows of a user."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from palate.contract.names import Basis
from palate.kernels.bits import Bits
from palate.kernels.compile import Floats, Ints, brief_kernel
from palate.signals.history import NO_ROWS, History, Rated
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
    FEATURES: ClassVar[tuple[str, ...]]

    def view(self, user: Profile, at: float) -> Any:
        """What the other methods need for one question."""
        return user

    def propose(self, view: Any, eligible: Bits) -> Ints:
        return NO_ROWS

    def describe(self, view: Any, rows: Ints, out: Floats) -> None:
        """Fill features × rows."""
        raise NotImplementedError

    def credit(self, user: Profile, sources: Ints, shares: Floats, rows: Ints) -> Floats | None:
        """Rows × these items of the history: what each adds, if the features are sums over them."""
        return None


def weights_by_item(history: History, sources: Ints, depth: int) -> Floats:
    """Of each of these rows, which are in order, over the readings of its latest contacts."""
    return _weights(history.latest[:depth], history.readings, sources)


@brief_kernel
def _weights(latest: Ints, readings: Floats, sources: Ints) -> Floats:
    weights = np.zeros(len(sources), np.float32)
    for place, row in enumerate(latest):
        at = np.searchsorted(sources, row)
        if at < len(sources) and sources[at] == row:
            weights[at] += readings[place, 0] + readings[place, 1] + readings[place, 2]
    return weights


def weighted_products(
    own: Floats, rows: Ints, theirs: Floats, sources: Ints, weights: Floats
) -> Floats:
    """Rows × sources. A row beyond a table takes its last."""
    products = own.take(rows, 0, mode="clip") @ theirs.take(sources, 0, mode="clip").T
    return np.asarray(products * weights)
