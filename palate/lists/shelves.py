"""The items as lists choose among them: which are visible, their attributes and their dates."""

import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from palate.artefacts.part import with_room
from palate.kernels.bits import Bits, narrowed, pack, set_rows, words_for
from palate.kernels.compile import Flags, Ints
from palate.lists.column import Column, Where
from palate.lists.conditions import Condition, fold_name

_REMEMBERED_CONDITIONS = 128
_LATEST = 1_000
_REMEMBERED_CHANGES = 10_000


class Shelved(NamedTuple):
    is_visible: bool
    attributes: Mapping[str, Any]
    date: float = 0
    is_new: bool = False


class Shelves:
    """A condition scans the catalogue once. After that it is tested only on rows that change."""

    def __init__(self, visible: int = 0) -> None:
        """It starts with this many rows, visible and without attributes."""
        self._visible = pack(np.ones(visible, bool))
        self.new = np.zeros_like(self._visible)
        self.latest, self._latest_from = np.zeros_like(self._visible), np.inf
        """Every row that it lacks is older than every row that it has."""
        self.dates, self.newest = np.zeros(64 * len(self._visible)), -np.inf
        self._columns = defaultdict[str, Column](Column)
        self._matches = LRUCache[Condition, tuple[Bits, int]](_REMEMBERED_CONDITIONS)
        self._changed, self._changes = deque[int](maxlen=_REMEMBERED_CHANGES), 0
        self._lock = threading.Lock()

    def place(self, items: Mapping[int, Shelved]) -> None:
        """Replace all that is known of these rows."""
        if not items:
            return
        rows, by_name = np.array(list(items), np.int32), defaultdict[str, dict[int, Any]](dict)
        for row, item in items.items():
            for name, value in item.attributes.items():
                by_name[name][row] = value
        is_visible, _, dates, is_new = zip(*items.values(), strict=True)
        with self._lock:
            # Readers take no lock, so what they index by a visible row is there before it is.
            self.dates = with_room(self.dates, 64 * words_for(max(items) + 1))
            self.dates[rows], self.newest = dates, max(self.newest, *dates)
            for column in self._columns.values():
                column.clear(rows, len(self.dates))
            for name, given in by_name.items():
                self._columns[fold_name(name)].fill(given, len(self.dates))
            self._changed.extend(items)
            self._changes += len(items)
            if self._latest_from == np.inf:
                self._latest_from = np.sort(dates)[-_LATEST:][0]
            self.latest = _with(self.latest, rows, self.dates[rows] >= self._latest_from)
            self.new = _with(self.new, rows, np.array(is_new))
            self._visible = _with(self._visible, rows, np.array(is_visible))

    def show(self, rows: Ints, visible: bool = True) -> None:
        """For a replay, where items come into view one by one."""
        set_rows(self._visible, rows, visible)

    def visible(self, conditions: Sequence[Condition] = ()) -> Bits:
        """The caller's own copy of the visible rows that meet all of these."""
        found = self._visible.copy()
        for condition in conditions:
            found = narrowed(found, self.matching(condition), True)
        return found

    def matching(self, condition: Condition) -> Bits:
        with self._lock:
            bits, seen = self._matches.get(condition, (None, 0))
            if bits is not None and seen == self._changes:
                return bits
            if bits is None or self._changes - seen > len(self._changed):
                bits = pack(self._test(condition, slice(None), len(self.dates)))
            else:
                rows = np.fromiter(islice(reversed(self._changed), self._changes - seen), np.int32)
                bits = _with(bits, rows, self._test(condition, rows, len(rows)))
            self._matches[condition] = bits, self._changes
            return bits

    def holding(self, name: str, values: Sequence[str | float]) -> Bits:
        return self.matching(Condition("=", name=name, values=tuple(values)))

    def values(self, name: str, row: int) -> Sequence[str | float]:
        """Without the lock: a cap may miscount an item in the instant that it changes."""
        return column.values(row) if (column := self._columns.get(name)) else ()

    def _test(self, condition: Condition, where: Where, size: int) -> Flags:
        if not condition.parts:
            column = self._columns[condition.name]
            return column.test(condition.operator, condition.values, where, size)
        parts = (self._test(part, where, size) for part in condition.parts)
        if condition.operator == "not":
            return ~next(parts)
        return reduce(np.logical_and if condition.operator == "and" else np.logical_or, parts)


def _with(bits: Bits, rows: Ints, flags: Flags) -> Bits:
    """A copy, in which each of these rows is present or not."""
    bits = np.append(bits, np.zeros(max(words_for(int(rows.max()) + 1) - len(bits), 0), np.uint64))
    set_rows(bits, rows[flags], True)
    set_rows(bits, rows[~flags], False)
    return bits
