"""Learn how a site is used: whether people come back to items, and to which."""

import numpy as np

from palate.activity import UNDATED
from palate.kernels.compile import Doubles, Flags, Ints
from palate.signals.site import HABIT, Debuts, Site
from palate.signals.trust import ratings_to_be_established
from palate_trainer.data.dataset import Dataset

_RETURNING_SHARE = 0.05
_USERS_WORTH_THE_PRIOR = 10


def fit_site(data: Dataset, row_of_column: Ints) -> Site:
    log, habits = data.log, np.empty(data.items + 1, HABIT)
    is_first = log.contacts["earlier"] == 0
    # Coming back to rate something is no wish to see it again.
    is_return = log.contacts["is_return"] & np.isnan(log.ratings) & data.is_positive

    def share(rows: Flags) -> Doubles:
        counted = rows & (log.contacts["earlier"] < _USERS_WORTH_THE_PRIOR)
        counts, users = (
            np.bincount(row_of_column[log.columns[each]], minlength=data.items + 1)
            for each in (counted, is_first)
        )
        usual = counts.sum() / users.sum()
        return np.asarray(
            (counts + _USERS_WORTH_THE_PRIOR * usual) / (users + _USERS_WORTH_THE_PRIOR)
        )

    habits["returns"], habits["success"] = share(is_return), share(data.is_success)
    return Site(
        type_weights=data.type_weights,
        people_return=bool(habits["returns"][-1] > _RETURNING_SHARE),
        established=max(ratings_to_be_established(data.picked.counts), 2),
        habits=habits,
    )


def fit_debuts(data: Dataset, row_of_column: Ints) -> Debuts:
    times, order = np.full(data.items, np.inf), np.argsort(row_of_column)
    np.minimum.at(times, data.log.columns, data.log.times)
    return Debuts(np.where(times < np.inf, times, UNDATED)[order], data.pickers[order].astype("i4"))
