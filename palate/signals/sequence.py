"""What people choose soon after an item, and soon before it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.bits import Bits
from palate.kernels.compile import Floats, Ints, Records, step, u32
from palate.kernels.spread import ENTRY, READINGS, Sums, find_slot, spread
from palate.lists.candidates import strongest
from palate.signals.history import RECENT
from palate.signals.signal import Profile, Signal, Sources, weights_by_item


@dataclass(frozen=True)
class Neighbours(Part):
    """Each row's strongest neighbours, as `spread` takes them."""

    spans: Ints
    entries: Records

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros((0, 2), np.int32), np.zeros(0, ENTRY))


_View = tuple[Ints, Records, Ints, Floats, int]


class _Sequence(Signal):
    PROPOSED: int

    def __init__(self, neighbours: Neighbours) -> None:
        self._spans, self._entries = neighbours.spans, neighbours.entries

    def of_item(self, row: int) -> Records:
        return self._entries[slice(*self._spans[row]) if row < len(self._spans) else slice(0)]

    def view(self, user: Profile, at: float) -> _View:
        history = user.history
        return self._spans, self._entries, history.latest, history.readings, self.PROPOSED


class After(_Sequence):
    FEATURES = ("after last", "after recent", "after long")
    PROPOSED = 50


class Before(_Sequence):
    FEATURES = ("before last", "before recent", "before long")
    PROPOSED = 15


@step
def read(view: _View) -> tuple[Sums, int]:
    """What `propose` and `describe` both need."""
    spans, entries, latest, readings, proposed = view
    return spread(spans, entries, latest[:RECENT], readings), proposed


@step
def propose(linked: tuple[Sums, int], eligible: Bits) -> Ints:
    (keys, values, _), proposed = linked
    return strongest(keys, values, proposed, eligible)


@step
def describe(linked: tuple[Sums, int], rows: Ints, out: Floats) -> None:
    keys, values, slots = linked[0]
    for j, row in enumerate(rows):
        place = u32(slots[find_slot(slots, keys, row)])
        for reading in range(READINGS):
            out[reading, j] = values[place, reading]


@step
def credit(view: _View, sources: Sources, rows: Ints, out: Floats) -> None:
    spans, entries, weights = view[0], view[1], weights_by_item(sources, RECENT)
    may_be_listed = np.zeros(1024, np.bool_)
    for row in rows:
        may_be_listed[row & 1023] = True
    for j, source in enumerate(sources[0]):
        if weights[j] and source < len(spans):
            for at in range(spans[source, 0], spans[source, 1]):
                entry = entries[u32(at)]
                for i in range(len(rows) if may_be_listed[entry.key & 1023] else 0):
                    if rows[i] == entry.key:
                        out[i, j] = weights[j] * entry.weight
