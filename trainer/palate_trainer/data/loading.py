"""From the database, and from a test file, to a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from palate.activity import DISMISS, RATING
from palate.errors import InvalidInput
from palate.kernels.compile import Flags
from palate.store.training import Snapshot
from palate_trainer.data.dataset import Dataset, Rows, ratings_of
from palate_trainer.data.log import Log


def to_dataset(snapshot: Snapshot) -> Dataset:
    ratings, events = snapshot.ratings, snapshot.events
    if not len(ratings.values) and not (events.values != DISMISS).any():
        raise InvalidInput(
            "There are no ratings or events. Run `palate import FILE`, or POST /ratings or /events."
        )
    users = np.arange(len(snapshot.user_ids), dtype=np.int32)
    column_of_key = np.zeros(snapshot.item_keys[-1] + 1, np.int32)
    column_of_key[snapshot.item_keys] = np.arange(len(snapshot.item_keys))
    log = Log.of(
        len(users),
        users=np.concatenate([np.repeat(users, each.counts) for each in (ratings, events)]),
        columns=column_of_key[np.append(ratings.item_keys, events.item_keys)],
        times=np.append(ratings.times, events.times),
        kinds=np.append(np.full(len(ratings.values), RATING, np.int32), events.values),
        ratings=np.append(ratings.values, np.full(len(events.values), np.nan, np.float32)),
    )
    goal = set(map(str.casefold, snapshot.state.goal)) - {"dismiss"}
    return Dataset(
        by_user=ratings_of(log, len(snapshot.item_keys)),
        scale=snapshot.state.scale,
        item_keys=snapshot.item_keys,
        attributes=snapshot.attributes,
        genres=snapshot.genres,
        titles=snapshot.titles,
        details=snapshot.details,
        activity=log,
        goal=[key for key, name in snapshot.types.items() if name.casefold() in goal],
    )


def with_test_ratings(
    snapshot: Snapshot, test: Sequence[tuple[str, str, float]]
) -> tuple[Dataset, Flags]:
    """The stored ratings and these together, with these marked.

    A test pair that is also stored replaces the stored rating, so it is never trained on.
    """
    data = to_dataset(snapshot)
    data.scale.check([rating for _, _, rating in test])
    users = {name: row for row, name in enumerate(snapshot.user_ids)}
    items = {name: column for column, name in enumerate(snapshot.item_ids)}
    given = {
        users.setdefault(user, len(users)) << 32 | items.setdefault(item, len(items)): rating
        for user, item, rating in test
    }
    stored = data.by_user.row_of_each().astype(np.int64) << 32 | data.by_user.columns
    pairs, first = np.unique(np.concatenate([list(given), stored]), return_index=True)
    values = np.concatenate([np.array(list(given.values()), np.float32), data.by_user.values])
    starts = np.searchsorted(pairs >> 32, np.arange(len(users) + 1))
    new_items = len(items) - data.items
    joined = replace(
        data,
        activity=None,
        goal=(),
        by_user=Rows(starts, (pairs & 0xFFFFFFFF).astype(np.int32), values[first]),
        item_keys=np.append(data.item_keys, data.item_keys[-1] + 1 + np.arange(new_items)),
        attributes=[*data.attributes, *[{}] * (len(users) - data.users)],
        genres=[*data.genres, *[[]] * new_items],
        titles=[*data.titles, *[None] * new_items],
        details=[*data.details, *[(None, None)] * new_items],
    )
    return joined, first < len(given)
