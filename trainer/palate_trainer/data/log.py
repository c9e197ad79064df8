"""Ratings and events together, each user's in time order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palate.activity import ARRIVAL, DISMISS, FULL_HISTORY, UNDATED, VISIT_SECONDS
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Longs, Records, kernel

_DAY = 86_400
_ROWS_TO_A_BATCH = 100


def scramble(*columns: np.ndarray | int) -> np.ndarray:
    """A number in [0, 1) that is random but for these values, so more data does not change it."""
    mixed = np.zeros(1, np.uint64)
    for column in columns:
        mixed = (mixed + np.asarray(column).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return (mixed * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(11)) / 2.0**53


@dataclass(frozen=True)
class Log:
    starts: Longs
    columns: Ints
    times: Doubles
    kinds: Ints
    ratings: Floats
    """NaN for an event."""
    places: Ints
    """Of each row in the time order of the whole log."""

    @classmethod
    def of(
        cls, size: int, users: Ints, columns: Ints, times: Doubles, kinds: Ints, ratings: Floats
    ) -> "Log":
        """From rows in any order. Ties are shuffled, as the order of a file could be a leak."""
        in_time = scramble(users, columns, kinds).argsort()
        times = _without_import_dates(times)
        in_time = in_time[times[in_time].argsort(kind="stable")]
        starts = np.concatenate([[0], np.cumsum(np.bincount(users, minlength=size))])
        places = places_by_owner(users[in_time], starts)
        rows = in_time[places]
        return cls(starts, columns[rows], times[rows], kinds[rows], ratings[rows], places)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def users(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def in_time(self) -> Ints:
        """The rows in time order."""
        rows = np.empty(len(self), np.int32)
        rows[self.places] = np.arange(len(self))
        return rows

    @cached_property
    def dated(self) -> int:
        return int(np.count_nonzero(self.times > UNDATED))

    @cached_property
    def starts_visit(self) -> Flags:
        is_start = np.diff(self.times, prepend=-np.inf) > VISIT_SECONDS
        is_start[self.starts[:-1][np.diff(self.starts) > 0]] = True
        return is_start

    @cached_property
    def contacts(self) -> Records:
        """A CONTACT for each row."""
        out = np.empty(len(self), CONTACT)
        width = int(self.columns.max(initial=0)) + 1
        _number_contacts(self.starts, self.columns, self.kinds, self.starts_visit, width, out)
        return out

    def arrivals(self, rows: Ints) -> tuple[Ints, Records]:
        """Those of these rows that the store would announce, and an ARRIVAL for each."""
        rows = rows[(self.contacts["earlier"][rows] == 0) & (self.kinds[rows] != DISMISS)]
        out = np.empty(len(rows), ARRIVAL)
        out["time"], out["item"] = self.times[rows], self.columns[rows]
        out["rating"], out["history"] = self.ratings[rows], self.contacts["history"][rows]
        return rows, out

    def where(self, keep: Flags) -> "Log":
        dropped_before = np.searchsorted(np.flatnonzero(~keep), self.starts)
        places = (np.cumsum(keep[self.in_time], dtype=np.int32) - 1)[self.places[keep]]
        columns = self.columns[keep], self.times[keep], self.kinds[keep], self.ratings[keep]
        return Log(self.starts - dropped_before, *columns, places)

    def undated(self) -> "Log":
        times = np.full(len(self), UNDATED)
        return Log.of(
            len(self.starts) - 1, self.users, self.columns, times, self.kinds, self.ratings
        )


CONTACT = np.dtype([("earlier", "u1"), ("history", "u1"), ("is_return", "?")])
"""The user's earlier rows with this item, up to 255; their items so far, up to FULL_HISTORY; and
whether they last touched it in an earlier visit."""


def _without_import_dates(times: Doubles) -> Doubles:
    """If most rows came on one day, in batches that share a time, that was the day of an import."""
    if not len(times):
        return times
    on_that_day = times // _DAY == np.partition(times, len(times) // 2)[len(times) // 2] // _DAY
    count = np.count_nonzero(on_that_day)
    if (
        2 * count > len(times)
        and len(np.unique(times[on_that_day])) <= 1 + count / _ROWS_TO_A_BATCH
    ):
        return np.where(on_that_day, UNDATED, times)
    return times


@kernel
def places_by_owner(owners: Ints, starts: Longs) -> Ints:
    """As a stable argsort, given where each owner's places start."""
    places, free = np.empty(len(owners), np.int32), starts.copy()
    for place, owner in enumerate(owners):
        places[free[owner]] = place
        free[owner] += 1
    return places


@kernel
def _number_contacts(
    starts: Longs, columns: Ints, kinds: Ints, starts_visit: Flags, width: int, out: Records
) -> None:
    last_row, earlier = np.full(width, -1, np.int64), np.zeros(width, np.int64)
    for user in range(len(starts) - 1):
        items = visit = 0
        for row in range(starts[user], starts[user + 1]):
            column, visit = columns[row], row if starts_visit[row] else visit
            is_new = last_row[column] < starts[user]
            earlier[column] = 0 if is_new else earlier[column] + 1
            items += is_new and kinds[row] != DISMISS
            out[row].earlier, out[row].history = min(earlier[column], 255), min(items, FULL_HISTORY)
            out[row].is_return = not is_new and last_row[column] < visit
            last_row[column] = row
