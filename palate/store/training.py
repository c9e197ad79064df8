"""Read all that a training needs from one snapshot, straight into arrays."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, text

from palate.kernels.compile import Doubles, Floats, Ints
from palate.progress import Progress
from palate.store.database import Database
from palate.store.imports import ImportRunning, require_whole_imports
from palate.store.state import State, read_state
from palate.store.tables import items, users

_USERS_PER_QUERY = 2_000


@dataclass(frozen=True)
class Snapshot:
    """Users and items in key order. The ratings are listed user by user, `counts` to each."""

    state: State
    user_ids: list[str]
    attributes: list[dict[str, Any]]
    counts: Ints
    item_keys: Ints
    item_ids: list[str]
    titles: list[str | None]
    genres: list[list[str]]
    rated_keys: Ints
    ratings: Floats
    times: Doubles | None
    """Undated ratings count as the earliest."""


def read_snapshot(db: Database, progress: Progress, with_times: bool = False) -> Snapshot:
    """Waits for a running import to end."""
    while True:
        try:
            progress.part(0, 0, "Reading ratings")
            return _read(db, with_times)
        except ImportRunning as running:
            progress.part(0, 0, str(running))
            time.sleep(0.5)


def _read(db: Database, with_times: bool) -> Snapshot:
    with db.snapshot() as connection:
        state = read_state(connection)
        require_whole_imports(db, connection)
        user_rows = connection.execute(select(users).order_by(users.c.key)).all()
        item_rows = connection.execute(
            select(items).where(items.c.id.is_not(None)).order_by(items.c.key)
        ).all()
        columns: dict[str, type[Any]] = {"item_key": np.int32, "rating": np.float32}
        if with_times:
            columns["coalesce(rated_at, -1e18)"] = np.float64
        counts, arrays = _read_ratings(db, connection, [row.key for row in user_rows], columns)
    return Snapshot(
        state=state,
        user_ids=[row.id for row in user_rows],
        attributes=[row.attributes or {} for row in user_rows],
        counts=counts,
        item_keys=np.array([row.key for row in item_rows], np.int32),
        item_ids=[row.id for row in item_rows],
        titles=[row.title for row in item_rows],
        genres=[row.genres or [] for row in item_rows],
        rated_keys=arrays[0],
        ratings=arrays[1],
        times=arrays[2] if with_times else None,
    )


def _read_ratings(
    db: Database, connection: Connection, user_keys: list[int], columns: dict[str, type[Any]]
) -> tuple[Ints, list[Any]]:
    query = text(
        f"SELECT user_key, count(*), {', '.join(map(db.joined, columns))} FROM palate_ratings "
        "WHERE user_key BETWEEN :first AND :last GROUP BY user_key ORDER BY user_key"
    )
    counts = dict.fromkeys(user_keys, 0)
    pieces = [[np.empty(0, kind)] for kind in columns.values()]
    for first in range(0, len(user_keys), _USERS_PER_QUERY):
        keys = user_keys[first : first + _USERS_PER_QUERY]
        rows = connection.execute(query, {"first": keys[0], "last": keys[-1]}).all()
        counts.update((row[0], row[1]) for row in rows)
        for index, piece in enumerate(pieces, 2):
            piece.append(
                np.fromstring(",".join(row[index] for row in rows), piece[0].dtype, sep=",")
            )
    return np.array(list(counts.values()), np.int32), [np.concatenate(piece) for piece in pieces]
