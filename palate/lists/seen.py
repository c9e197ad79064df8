"""Which of a user's own items a list may hold."""

import numpy as np

from palate.activity import RATING
from palate.kernels.compile import Ints, Records, brief_kernel
from palate.lists.query import Query


def barred(query: Query, people_return: bool) -> Ints:
    """In order. What is dismissed always is."""
    history, since = query.user.history, -np.inf
    if query.seen in ("include", "only"):
        return _barred(history.touched, False, np.inf)
    if query.seen == "auto" and people_return:
        since = history.visit_start if history.is_visiting(query.at) else np.inf
    return _barred(history.touched, True, since)


@brief_kernel
def _barred(touched: Records, if_rated: bool, since: float) -> Ints:
    rows, found = np.empty(len(touched), np.int32), 0
    for item in touched:
        if item.is_dismissed or item.time >= since or (if_rated and item.kind == RATING):
            rows[found] = item.row
            found += 1
    return rows[:found]
