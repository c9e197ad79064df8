"""Generated ratings with long-tailed users and items, for sizes that no public set here has."""

import numpy as np

from palate.scale import Scale
from palate_trainer.data.dataset import Dataset, Rows

_RANK = 8
_GENRES = 20
_USERS_AT_A_TIME = 10_000


def long_tailed(ratings, users, items, seed=0):
    """Item popularity follows Zipf's law and user activity a log-normal. Users have a genre that
    they pick from half of the time."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1, users)
    wanted = activity * ratings / activity.sum()
    # Repeated pairs are lost, so draw too many and thin them.
    counts = np.clip(1.6 * wanted, 5, items // 2).astype(int)
    popularity = np.cumsum(1 / (np.arange(items) + 30.0))
    tastes, traits = (rng.normal(0, 0.5, (size, _RANK)).astype("f4") for size in (users, items))
    quality, loved = rng.normal(0, 0.4, items), rng.integers(_GENRES, size=users)
    sizes, columns, values = [], [], []
    for first in range(0, users, _USERS_AT_A_TIME):
        own = np.arange(first, min(first + _USERS_AT_A_TIME, users))
        user = np.repeat(own, counts[own])
        item = np.searchsorted(popularity, rng.random(len(user)) * popularity[-1])
        in_genre = np.minimum(item - item % _GENRES + loved[user], items - 1)
        item = np.where(rng.random(len(user)) < 0.5, in_genre, item)
        pairs = rng.choice(np.unique(user * items + item), round(wanted[own].sum()), replace=False)
        user, item = np.divmod(np.sort(pairs), items)
        stars = 3.5 + quality[item] + np.einsum("ij,ij->i", tastes[user], traits[item])
        values.append(np.clip(np.rint(stars + rng.normal(0, 0.6, len(user))), 1, 5).astype("f4"))
        columns.append(item.astype(np.int32))
        sizes.append(np.bincount(user - first, minlength=len(own)))
    starts = np.r_[0, np.cumsum(np.concatenate(sizes))]
    return Dataset(
        Rows(starts, np.concatenate(columns), np.concatenate(values)),
        Scale(1, 5),
        np.arange(items, dtype=np.int32),
        [{"club": int(genre), "age": 18 + user % 50} for user, genre in enumerate(loved)],
        [[f"g{item % _GENRES}", *["rare"] * (item % 10_007 == 10_006)] for item in range(items)],
        [None] * items,
    )
