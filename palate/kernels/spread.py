"""A few rows of a sparse table, weighted and added up. The table's size costs nothing."""

import numpy as np

from palate.kernels.compile import Floats, Index, Ints, Records, routine, step, u32, u64
from palate.kernels.lanes import prefetch

ENTRY = np.dtype([("key", "i4"), ("weight", "f4")])
READINGS = 3
_ENTRIES_A_CACHE_LINE = 8
_STRIDE = 0x9E3779B1

Sums = tuple[Ints, Floats, Ints]
"""Keys, keys × readings, and a hash table of each key's place.

Place 0 stands for any other key. Its values are 0, and its key means nothing.
"""


@routine
def find_slot(slots: Ints, keys: Ints, key: int) -> Index:
    """The slot that holds this key, or the empty one where it belongs."""
    # A key is its own hash: the commonest rows are the lowest, and so never collide.
    mask = u64(len(slots) - 1)
    slot = u64(key) & mask
    # Whether a key is new cannot be predicted, so nothing here or in its callers branches on that.
    while u64(slots[slot]) * u64(keys[u32(slots[slot])] ^ key):
        slot = (slot + u64(_STRIDE)) & mask
    return slot


@routine
def fetch_rows(spans: Ints, entries: Records, rows: Ints) -> int:
    """Start bringing these rows from memory all at once. Gives their number of entries."""
    size = 0
    for row in rows:
        if row < len(spans):
            size += spans[row, 1] - spans[row, 0]
            for at in range(spans[row, 0], spans[row, 1], _ENTRIES_A_CACHE_LINE):
                prefetch(entries, at)
    return size


@step
def spread(spans: Ints, entries: Records, sources: Ints, weights: Floats) -> Sums:
    """Row r is entries[spans[r, 0] : spans[r, 1]]. `weights` is sources × readings."""
    most, size, found = 1 + fetch_rows(spans, entries, sources), 64, 1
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
