"""What people choose soon after an item, and soon before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.bits import Bits
from palate.kernels.compile import Floats, Ints, Records, brief_kernel
from palate.kernels.spread import ENTRY, Sums, look_up, spread
from palate.lists.candidates import strongest
from palate.signals.history import RECENT
from palate.signals.signal import Profile, Signal, weights_by_item


@dataclass(frozen=True)
class Neighbours(Part):
    """Each row's strongest neighbours, as `spread` takes them."""

    spans: Ints
    entries: Records

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros((0, 2), np.int32), np.zeros(0, ENTRY))


class _Sequence(Signal):
    PROPOSED: int

    def __init__(self, neighbours: Neighbours) -> None:
        self._table = neighbours.spans, neighbours.entries

    def of_item(self, row: int) -> Records:
        spans, entries = self._table
        return entries[slice(*spans[row])] if row < len(spans) else entries[:0]

    def view(self, user: Profile, at: float) -> Sums:
        return spread(*self._table, user.history.latest[:RECENT], user.history.readings)

    def propose(self, view: Sums, eligible: Bits) -> Ints:
        return strongest(view.keys, view.values, self.PROPOSED, eligible)

    def describe(self, view: Sums, rows: Ints, out: Floats) -> None:
        look_up(*view, rows, out)

    def credit(self, user: Profile, sources: Ints, shares: Floats, rows: Ints) -> Floats:
        return _links(*self._table, sources, weights_by_item(user.history, sources, RECENT), rows)


class After(_Sequence):
    FEATURES = ("after last", "after recent", "after long")
    PROPOSED = 50


class Before(_Sequence):
    FEATURES = ("before last", "before recent", "before long")
    PROPOSED = 15


@brief_kernel
def _links(spans: Ints, entries: Records, sources: Ints, weights: Floats, rows: Ints) -> Floats:
    out = np.zeros((len(rows), len(sources)), np.float32)
    may_be_listed = np.zeros(1024, np.bool_)
    for row in rows:
        may_be_listed[row & 1023] = True
    for j, source in enumerate(sources):
        if weights[j] and source < len(spans):
            for entry in entries[spans[source, 0] : spans[source, 1]]:
                for i in range(len(rows) if may_be_listed[entry.key & 1023] else 0):
                    if rows[i] == entry.key:
                        out[i, j] = weights[j] * entry.weight
    return out
