"""Run the whole log through the tallies that the servers then carry on."""

import time
from dataclasses import replace

import numpy as np

from palate.kernels.compile import Ints
from palate.signals.decayed import RATES
from palate.signals.trends import SHORTEST_HALF_LIFE, Tally, Trends, count_arrivals
from palate_trainer.data.dataset import Dataset

_LATE_SECONDS = 3600
_ROWS_AT_A_TIME = 500_000


def fit_trends(data: Dataset, row_of_column: Ints, established: int) -> Trends:
    trends = Trends.blank(data.items, int(data.likes.sum()))
    no_leaders = np.zeros((RATES, 0), np.int32)
    tables = enumerate([trends.everyone, trends.established])
    both = [Tally(table, trends.clocks[n : n + 1], no_leaders) for n, table in tables]
    latest = np.empty(0)
    for first in range(0, len(data.log), _ROWS_AT_A_TIME):
        _, arrivals = data.log.arrivals(data.log.in_time[first : first + _ROWS_AT_A_TIME])
        arrivals["item"] = row_of_column[arrivals["item"]]
        count_arrivals(both, arrivals, data.scale, established)
        latest = np.append(latest, arrivals["time"])[-SHORTEST_HALF_LIFE:]
    # Not the very last row, which may be a lone one from years later.
    horizon = latest.min(initial=time.time()) - _LATE_SECONDS
    return replace(trends, horizon=float(horizon))
