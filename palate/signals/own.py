"""The user's own past with each item, and the situation that they ask in."""

import math

import numpy as np

from palate.activity import RATING
from palate.kernels.best import offer
from palate.kernels.bits import Bits, has
from palate.kernels.compile import Floats, Ints, Records, brief_kernel
from palate.signals.history import History
from palate.signals.signal import Profile, Signal
from palate.signals.site import Site

_PROPOSED = 70
_LONGEST = 1e9
_View = tuple[History, float]


class OwnSignal(Signal):
    FEATURES = (
        *("own visits", "own share of visits", "own strength", "own time since", "own steps since"),
        *("item returns", "item success"),
    )

    def __init__(self, site: Site) -> None:
        self._habits = site.habits

    def view(self, user: Profile, at: float) -> _View:
        return user.history, at

    def propose(self, view: _View, eligible: Bits) -> Ints:
        return _usual(view[0].touched, eligible)

    def describe(self, view: _View, rows: Ints, out: Floats) -> None:
        history, at = view
        _describe(history.touched, history.visits, at, self._habits, rows, out)


class Situation(Signal):
    FEATURES = ("history", "visits", "time away", "visit so far")

    def view(self, user: Profile, at: float) -> _View:
        return user.history, at

    def describe(self, view: _View, rows: Ints, out: Floats) -> None:
        history, at = view
        away = math.log1p(min(max(at - history.last_time, 0), _LONGEST))
        so_far = history.visit_length * history.is_visiting(at)
        out.T[:] = history.items, history.visits, away, so_far


@brief_kernel
def _usual(touched: Records, eligible: Bits) -> Ints:
    rows, scores = np.empty(_PROPOSED, np.int32), np.empty(_PROPOSED)
    found, worst = 0, -np.inf
    for item in touched:
        score = item.visits * item.share / math.sqrt(item.steps + 50)
        if item.kind != RATING and score > worst and has(eligible, item.row):
            found, worst = offer(rows, scores, found, item.row, score)
    return rows[:found]


@brief_kernel
def _describe(
    touched: Records, visits: int, at: float, habits: Records, rows: Ints, out: Floats
) -> None:
    """`rows` are in order, as `touched` is."""
    out[:] = 0
    place = 0
    for j, row in enumerate(rows):
        while place < len(touched) and touched[place].row < row:
            place += 1
        if place < len(touched) and touched[place].row == row and touched[place].visits:
            item = touched[place]
            out[0, j], out[1, j], out[2, j] = item.visits, item.visits / visits, item.share
            out[3, j], out[4, j] = min(max(at - item.time, 0), _LONGEST), item.steps
        habit = habits[min(row, len(habits) - 1)]
        out[5, j], out[6, j] = habit.returns, habit.success
