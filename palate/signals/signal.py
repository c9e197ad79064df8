"""What the ranker asks of a signal, and what a signal knows of a user."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from palate.contract.names import Basis
from palate.kernels.bits import Bits
from palate.kernels.compile import Floats, Ints, Longs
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

    def credit(self, user: Profile, places: Longs, rows: Ints) -> Floats | None:
        """Rows × these places in `touched`: what each adds, if the features are sums over them."""
        return None


def weights_by_item(history: History, places: Longs, depth: int) -> Floats:
    """The weight of each of these places in `touched`, over the readings of its latest contacts."""
    is_it = history.touched["row"][places, None] == history.latest[:depth]
    return np.asarray(is_it @ history.readings[:depth].sum(axis=1), np.float32)
