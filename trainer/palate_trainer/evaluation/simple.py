"""The lists that one SQL query would give, kept live: what any model has to beat."""

import numpy as np

from palate.kernels.bits import Bits, only_rows, rows_if_few
from palate.kernels.compile import Ints
from palate.signals.decayed import RATES, TALLY, count, find_leaders, leading, new_clock
from palate.signals.history import History
from palate_trainer.evaluation.metrics import LIST_LENGTH
from palate_trainer.replay import Replay
from palate_trainer.served import Served

_DAYS = {"6 hours": 0.25, "a day": 1, "4 days": 4, "3 weeks": 21, "4 months": 120}
_BY_LIKES = [*(f"most liked, fading over {name}" for name in _DAYS), "most liked"]
_WANTED = np.full(RATES, LIST_LENGTH, np.int32)
MOST_LIKED = len(_DAYS)


class SimpleLists:
    def __init__(self, served: Served) -> None:
        log, self._served = served.data.log, served
        rows = log.in_time[served.data.is_success[log.in_time]]
        self._places, self._rows = log.places[rows], served.row_of_column[log.columns[rows]]
        self._ticks, self._counted = np.diff(log.times[rows], prepend=log.times[rows[:1]]), 0
        self._tallies = np.zeros(served.scorer.size, TALLY)
        self._clock = new_clock(86_400 * np.array([*_DAYS.values(), np.inf]))
        self._leaders = np.zeros((RATES, 0), np.int32)
        self._catch_up()
        self._leaders = find_leaders(self._tallies)
        self._people_return = served.scorer.model.site.people_return
        self.names = (
            _BY_LIKES + [f"their own, then {name}" for name in _BY_LIKES] * self._people_return
        )

    def lists(self, history: History, eligible: Bits) -> Ints:
        """A row of items for each name, ending in -1 if there are too few."""
        self._catch_up()
        lists = np.full((len(self.names), LIST_LENGTH), -1, np.int32)
        found = leading(self._tallies, self._leaders, _WANTED, eligible).reshape(RATES, -1)
        lists[:RATES, : found.shape[1]] = found
        if self._people_return:
            rows = history.touched["row"].copy()
            own = history.touched[np.isin(rows, rows_if_few(only_rows(eligible, rows), len(rows)))]
            usual = own["row"][np.lexsort((own["steps"], -own["visits"]))].tolist()[:LIST_LENGTH]
            for joined, rest in zip(lists[RATES:], found.tolist(), strict=True):
                both = list(dict.fromkeys(usual + rest))[:LIST_LENGTH]
                joined[: len(both)] = both
        return lists

    def _catch_up(self) -> None:
        served = self._served
        end = (
            self._places.searchsorted(np.int32(served.place))
            if isinstance(served, Replay)
            else len(self._rows)
        )
        new, self._counted = slice(self._counted, end), int(end)
        count(self._tallies, self._clock, self._leaders, self._rows[new], self._ticks[new])
