"""A few rows of a sparse table, weighted and added up. The table's size costs nothing."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Index, Ints, Records, brief_kernel, routine, u32, u64

ENTRY = np.dtype([("key", "i4"), ("weight", "f4")])
READINGS = 3


class Sums(NamedTuple):
    keys: Ints
    values: Floats
    """Keys × readings."""
    slots: Ints
    """A hash table of each key's place, plus one."""


def spread(spans: Ints, entries: Records, sources: Ints, weights: Floats) -> Sums:
    """Row r is entries[spans[r, 0] : spans[r, 1]]. `weights` is sources × readings."""
    return Sums(*_spread(spans, entries, sources, weights))


@routine
def find_slot(slots: Ints, keys: Ints, key: int) -> Index:
    """The slot that holds this key, or the empty one where it belongs."""
    mask = u64(len(slots) - 1)
    slot = (u64(key) * u64(0x9E3779B97F4A7C15) >> u64(40)) & mask
    while slots[slot] and keys[u32(slots[slot] - 1)] != key:
        slot = (slot + u64(1)) & mask
    return slot


@brief_kernel
def _spread(
    spans: Ints, entries: Records, sources: Ints, weights: Floats
) -> tuple[Ints, Floats, Ints]:
    most, size, found = 0, 64, 0
    for source in sources:
        most += spans[source, 1] - spans[source, 0] if source < len(spans) else 0
    while size < 4 * most:
        size *= 2
    slots, keys = np.zeros(size, np.int32), np.empty(most, np.int32)
    values = np.zeros((most, READINGS), np.float32)
    for j, source in enumerate(sources):
        if source >= len(spans):
            continue
        for entry in entries[spans[source, 0] : spans[source, 1]]:
            slot = find_slot(slots, keys, entry.key)
            if not slots[slot]:
                keys[found] = entry.key
                slots[slot] = found = found + 1
            place = u32(slots[slot] - 1)
            for reading in range(READINGS):
                values[place, reading] += weights[j, reading] * entry.weight
    return keys[:found], values[:found], slots


@brief_kernel
def look_up(keys: Ints, values: Floats, slots: Ints, wanted: Ints, out: Floats) -> None:
    """Fill readings × wanted."""
    for j, key in enumerate(wanted):
        place = slots[find_slot(slots, keys, key)]
        for reading in range(len(out)):
            out[reading, j] = values[u32(place - 1), reading] if place else 0
