"""Which of a user's own items a list may hold."""

import numpy as np

from palate.activity import RATING
from palate.kernels.bits import Bits
from palate.kernels.compile import Records, brief_kernel, u64
from palate.lists.query import Query


def bar_seen(eligible: Bits, query: Query, people_return: bool) -> None:
    """What is dismissed always goes."""
    history, since, if_rated = query.user.history, -np.inf, True
    if query.seen in ("include", "only"):
        since, if_rated = np.inf, False
    elif query.seen == "auto" and people_return:
        since = history.visit_start if history.is_visiting(query.at) else np.inf
    _bar(eligible, history.touched, if_rated, since)


@brief_kernel
def _bar(eligible: Bits, touched: Records, if_rated: bool, since: float) -> None:
    for item in touched:
        goes = item.is_dismissed or item.time >= since or (if_rated and item.kind == RATING)
        if goes and item.row >> 6 < len(eligible):
            eligible[item.row >> 6] &= ~(u64(1) << u64(item.row & 63))
