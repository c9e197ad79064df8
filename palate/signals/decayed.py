"""Counts for each item that fade at several rates, with the leaders at each rate kept in order.

Old counts are not shrunk: new ones are inflated instead, and now and then all are scaled back. So
an item's place can only change when it is counted.
"""

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, following, has
from palate.kernels.compile import Doubles, Ints, Records, brief_kernel, routine

RATES = 6
TALLY = np.dtype([("counts", "f4", RATES), ("first", "f4"), ("last", "f4")])
"""The inflated counts, and the clock when the item was first and last counted."""
CLOCK = np.dtype([("now", "f8"), *((name, "f8", RATES) for name in ("rates", "units", "totals"))])
"""A rate is one over a half-life. A unit is what one count adds now."""
_LEADERS = 256
_PATIENCE = 10_000
EXACTLY = 2**31
_LARGEST_UNIT = 2.0**60


def new_clock(half_lives: Doubles) -> Records:
    clock = np.zeros(1, CLOCK)
    clock["rates"], clock["units"] = 1 / half_lives, 1
    return clock


def find_leaders(tallies: Records) -> Ints:
    """Rates × the rows with the highest counts."""
    counts = tallies["counts"].T
    if counts.shape[1] > _LEADERS:
        rows = np.sort(np.argpartition(-counts, _LEADERS)[:, :_LEADERS])
    else:
        rows = np.tile(np.arange(counts.shape[1]), (RATES, 1))
    order = np.argsort(-np.take_along_axis(counts, rows, 1), kind="stable")
    return np.take_along_axis(rows, order, 1).astype(np.int32)


@brief_kernel
def count(tallies: Records, clocks: Records, leaders: Ints, rows: Ints, ticks: Doubles) -> None:
    """Move the clock on by each tick, and count its row. `leaders` may be empty."""
    clock, growth, growth_for = clocks[0], np.ones(RATES), 0.0
    for j, row in enumerate(rows):
        if ticks[j] != growth_for:
            growth_for = ticks[j]
            for rate in range(RATES):
                growth[rate] = 2.0 ** min(ticks[j] * clock.rates[rate], 100)
        clock.now += ticks[j]
        tally = tallies[row]
        tally.first, tally.last = tally.first if tally.counts[RATES - 1] else clock.now, clock.now
        for rate in range(RATES):
            clock.units[rate] *= growth[rate]
            if clock.units[rate] > _LARGEST_UNIT:
                for other in tallies:
                    smaller = other.counts[rate] / clock.units[rate]
                    if other.counts[rate]:  # Leave the pages of unused rows untouched.
                        other.counts[rate] = smaller if smaller > 1e-30 else 0
                clock.totals[rate] /= clock.units[rate]
                clock.units[rate] = 1
            tally.counts[rate] += clock.units[rate]
            clock.totals[rate] += clock.units[rate]
            if leaders.shape[1]:
                _promote(leaders[rate], tallies, rate, row)


@routine
def _promote(leaders: Ints, tallies: Records, rate: int, row: int) -> None:
    value, place = tallies[row].counts[rate], 0
    if value < tallies[leaders[-1]].counts[rate]:
        return
    while place < len(leaders) - 1 and leaders[place] != row:
        place += 1
    while place and tallies[leaders[place - 1]].counts[rate] < value:
        leaders[place] = leaders[place - 1]
        place -= 1
    leaders[place] = row


@brief_kernel
def most_counted(
    tallies: Records,
    leaders: Ints,
    rate: int,
    patience: int,
    eligible: Bits,
    rows: Ints,
    scores: Doubles,
) -> int:
    """The eligible rows with the highest counts. Beyond the leaders it looks at `patience` more."""
    found = 0
    for row in leaders[rate]:
        if found == len(rows) or not tallies[row].counts[rate]:
            break
        if has(eligible, row):
            rows[found], scores[found] = row, tallies[row].counts[rate]
            found += 1
    if found == len(rows):
        return found
    row, found, worst = following(eligible, -1), 0, -np.inf
    while 0 <= row < len(tallies) and patience:
        if tallies[row].counts[rate] > worst:
            found, worst = offer(rows, scores, found, row, tallies[row].counts[rate])
        row, patience = following(eligible, row), patience - 1
    sort_best_first(rows, scores, found)
    return found


@brief_kernel
def leading(tallies: Records, leaders: Ints, wanted: Ints, eligible: Bits) -> Ints:
    """So many rows at each rate, one rate after another."""
    rows, scores, found = np.empty(wanted.sum(), np.int32), np.empty(wanted.sum()), 0
    for rate, size in enumerate(wanted):
        own = rows[found : found + size], scores[found : found + size]
        found += most_counted(tallies, leaders, rate, _PATIENCE, eligible, *own)
    return rows[:found]
