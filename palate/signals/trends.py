"""What is liked lately. The clock counts likes, not seconds, so a quiet week changes nothing.

There are two tallies. Established users see only the likes of established users, so that a crowd
of new accounts carries nothing into their lists.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from palate.activity import UNDATED
from palate.artefacts.part import Part, with_room
from palate.kernels.bits import Bits
from palate.kernels.compile import Floats, Ints, Records, step
from palate.lists.candidates import Candidates, scan
from palate.scale import Scale
from palate.signals.decayed import (
    EXACTLY,
    RATES,
    TALLY,
    count,
    find_leaders,
    leading,
    most_counted,
    new_clock,
)
from palate.signals.history import RECENT
from palate.signals.signal import Profile, Signal

SHORTEST_HALF_LIFE = 100
POPULARITY = "likes ever"
LATELY = tuple(f"likes lately {rate}" for rate in range(1, RATES))
_TRENDING_RATE = 1
_PROPOSED = (15, 0, 25, 0, 20, 15)
_View = tuple[Records, Records, Ints, Ints]


@dataclass(frozen=True)
class Trends(Part):
    PER_ITEM = ("everyone", "established")

    everyone: Records
    established: Records
    """A TALLY for each row."""
    clocks: Records
    """A CLOCK for each of the two."""
    horizon: float
    """What arrives with an earlier time than this is history, not news."""

    @classmethod
    def blank(cls, rows: int = 0, likes: int = 0) -> Self:
        """Half-lives run up to a quarter of the log, and the last is for ever."""
        longest = max(likes / 4, 4 * SHORTEST_HALF_LIFE)
        clock = new_clock(np.append(np.geomspace(SHORTEST_HALF_LIFE, longest, RATES - 1), np.inf))
        return cls(np.zeros(rows, TALLY), np.zeros(rows, TALLY), np.tile(clock, 2), UNDATED)


class Tally(NamedTuple):
    tallies: Records
    clock: Records
    leaders: Ints


def count_arrivals(both: list[Tally], arrivals: Records, scale: Scale, established: int) -> None:
    """`arrivals` name items by their rows."""
    liked = arrivals[scale.is_liked(arrivals["rating"]) | np.isnan(arrivals["rating"])]
    for tally, counted in zip(both, (liked, liked[liked["history"] >= established]), strict=True):
        count(*tally, np.ascontiguousarray(counted["item"]), np.ones(len(counted)))


class TrendSignal(Signal):
    FEATURES = (*LATELY, POPULARITY, "age", "idle", "their popularity", "their age")

    def __init__(self, model: Trends, rows: int, established: int) -> None:
        self._horizon, self._established = model.horizon, established
        clocks = model.clocks.copy()
        tables = with_room(model.everyone, rows + 1), with_room(model.established, rows + 1)
        self.both = [
            Tally(table, clocks[n : n + 1], find_leaders(table[: rows + 1]))
            for n, table in enumerate(tables)
        ]

    def make_room(self, rows: int) -> None:
        self.both = [each._replace(tallies=with_room(each.tallies, rows)) for each in self.both]

    def observe(self, arrivals: Records, scale: Scale) -> None:
        news = arrivals[arrivals["time"] >= self._horizon]
        count_arrivals(self.both, news, scale, self._established)

    def view(self, user: Profile, at: float) -> _View:
        return *self._tally_for(user), user.history.latest

    def _tally_for(self, user: Profile) -> Tally:
        return self.both[user.history.items >= self._established]

    def trending(self, user: Profile, eligible: Bits, size: int) -> Candidates:
        """Scored by their share of the latest likes."""
        tallies, clock, leaders = self._tally_for(user)
        found = scan(most_counted, size, tallies, leaders, _TRENDING_RATE, EXACTLY, eligible)
        return found._replace(scores=found.scores / max(clock["totals"][0, _TRENDING_RATE], 1e-30))

    def most_liked(self, eligible: Bits, size: int) -> Candidates:
        tallies, _, leaders = self.both[1]
        return scan(most_counted, size, tallies, leaders, RATES - 1, EXACTLY, eligible)

    def likes(self, rows: Ints) -> Floats:
        """From established users, ever."""
        likes: Floats = self.both[1].tallies["counts"][rows, -1]
        return likes


@step
def propose(view: _View, eligible: Bits) -> Ints:
    return leading(view[0], view[2], np.array(_PROPOSED, np.int32), eligible)


@step
def describe(view: _View, rows: Ints, out: Floats) -> None:
    """Everything is a share of the log, so that it means the same as the log grows."""
    tallies, clocks, _, latest = view
    clock = clocks[0]
    now, ever = max(clock.now, 1), RATES - 1
    for rate in range(RATES):
        per_count = 1 / max(clock.totals[rate], 1e-30)
        for j, row in enumerate(rows):
            out[rate, j] = tallies[row].counts[rate] * per_count
    for j, row in enumerate(rows):
        tally = tallies[row]
        out[RATES, j] = (clock.now - tally.first) / now if tally.counts[ever] else 0
        out[RATES + 1, j] = (clock.now - tally.last) / now
    popularity = age = 0.0
    for row in latest[:RECENT]:
        tally = tallies[row]
        popularity += math.log((tally.counts[ever] + 1) / now)
        age += (clock.now - tally.first) / now if tally.counts[ever] else 0
    seen = min(len(latest), RECENT)
    popularity, age = math.exp(popularity / seen) if seen else 0, age / max(seen, 1)
    for j in range(len(rows)):
        out[RATES + 2, j], out[RATES + 3, j] = popularity, age
