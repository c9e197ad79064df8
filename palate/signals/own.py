"""The user's own past with each item, and the situation that they ask in."""

import math

import numpy as np

from palate.activity import RATING
from palate.kernels.best import keep_best
from palate.kernels.bits import Bits, has
from palate.kernels.compile import Floats, Ints, Records, step
from palate.signals.signal import Profile, Signal
from palate.signals.site import Site

_PROPOSED = 70
_LONGEST = 1e9
_View = tuple[Records, Records, float, float, int, int, int]


class OwnSignal(Signal):
    FEATURES = (
        *("own visits", "own share of visits", "own strength", "own time since", "own steps since"),
        *("item returns", "item success", "history", "visits", "time away", "visit so far"),
    )

    def __init__(self, site: Site) -> None:
        self._habits = site.habits

    def view(self, user: Profile, at: float) -> _View:
        history = user.history
        counts = history.items, history.visits, history.visit_length * history.is_visiting(at)
        return history.touched, self._habits, at, history.last_time, *counts


@step
def propose(view: _View, eligible: Bits) -> Ints:
    touched, found = view[0], 0
    rows, scores = np.empty(len(touched), np.int32), np.empty(len(touched), np.float32)
    for item in touched:
        if item.kind != RATING and has(eligible, item.row):
            rows[found] = item.row
            scores[found] = item.visits * item.share / math.sqrt(item.steps + 50)
            found += 1
    return rows[: keep_best(rows, scores[:found], _PROPOSED)]


@step
def describe(view: _View, rows: Ints, out: Floats) -> None:
    touched, habits, at, last_time, items, visits, so_far = view
    place, away = 0, math.log1p(min(max(at - last_time, 0), _LONGEST))
    for j, row in enumerate(rows):
        while place < len(touched) and touched[place].row < row:
            place += 1
        if place < len(touched) and touched[place].row == row and touched[place].visits:
            item = touched[place]
            out[0, j], out[1, j], out[2, j] = item.visits, item.visits / visits, item.share
            out[3, j], out[4, j] = min(max(at - item.time, 0), _LONGEST), item.steps
        habit = habits[min(row, len(habits) - 1)]
        out[5, j], out[6, j] = habit.returns, habit.success
        out[7, j], out[8, j], out[9, j], out[10, j] = items, visits, away, so_far
