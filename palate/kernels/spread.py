"""A few rows of a sparse table, weighted and added up. The table's size costs nothing."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Index, Ints, Records, brief_kernel, routine, u32, u64

ENTRY = np.dtype([("key", "i4"), ("weight", "f4")])
READINGS = 3


class Sums(NamedTuple):
    """Place 0 stands for any other key. Its values are 0, and its key means nothing."""

    keys: Ints
    values: Floats
    """Keys × readings."""
    slots: Ints
    """A hash table of each key's place."""


def spread(spans: Ints, entries: Records, sources: Ints, weights: Floats) -> Sums:
    """Row r is entries[spans[r, 0] : spans[r, 1]]. `weights` is sources × readings."""
    return Sums(*spread_rows(spans, entries, sources, weights))


@routine
def find_slot(slots: Ints, keys: Ints, key: int) -> Index:
    """The slot that holds this key, or the empty one where it belongs."""
    # Whether a key is new cannot be predicted, so nothing here or in its callers branches on that.
    mask, keys[0] = u64(len(slots) - 1), key
    slot = (u64(key) * u64(0x9E3779B97F4A7C15) >> u64(40)) & mask
    while keys[u32(slots[slot])] != key:
        slot = (slot + u64(1)) & mask
    return slot


@brief_kernel
def spread_rows(
    spans: Ints, entries: Records, sources: Ints, weights: Floats
) -> tuple[Ints, Floats, Ints]:
    most, size, found = 1, 64, 1
    for source in sources:
        most += spans[source, 1] - spans[source, 0] if source < len(spans) else 0
    while size < 4 * most:
        size *= 2
    slots, keys = np.zeros(size, np.int32), np.zeros(most, np.int32)
    values = np.zeros((most, READINGS), np.float32)
    for j, source in enumerate(sources):
        if source >= len(spans):
            continue
        last, recent, long = weights[j, 0], weights[j, 1], weights[j, 2]
        for at in range(spans[source, 0], spans[source, 1]):
            key, weight = entries[u32(at)].key, entries[u32(at)].weight
            slot = find_slot(slots, keys, key)
            is_new = slots[slot] == 0
            slots[slot] = place = u32(slots[slot] + is_new * found)
            keys[place], found = key, found + is_new
            values[place, 0] += last * weight
            values[place, 1] += recent * weight
            values[place, 2] += long * weight
    return keys[:found], values[:found], slots


@brief_kernel
def look_up(keys: Ints, values: Floats, slots: Ints, wanted: Ints, out: Floats) -> None:
    """Fill readings × wanted."""
    for j, key in enumerate(wanted):
        place = slots[find_slot(slots, keys, key)]
        for reading in range(len(out)):
            out[reading, j] = values[u32(place), reading]
