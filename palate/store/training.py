"""Read all that a training needs from one snapshot, straight into arrays."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, select, text

from palate.activity import UNDATED
from palate.kernels.compile import Doubles, Ints
from palate.progress import Progress
from palate.store.database import Database
from palate.store.events import NO_TIME
from palate.store.imports.log import ImportRunning, require_whole_imports
from palate.store.state import State, read_state, read_types
from palate.store.tables import items, users

_USERS_PER_QUERY = 2_000
_SAMPLED = 20_000
# Seconds. Undated rows come before all others, and those of later users count as newer.
_AGES = {
    "palate_ratings": "coalesce(rated_at, user_key - 1e10)",
    "palate_events": f"coalesce(nullif(microsecond, {NO_TIME}) / 1e6, user_key - 1e10)",
}


class Activity(NamedTuple):
    """Listed user by user, `counts` to each."""

    counts: Ints
    item_keys: Ints
    times: Doubles
    values: np.ndarray
    """The ratings, or the keys of the events' types."""


@dataclass(frozen=True)
class Snapshot:
    """Users and items in key order."""

    state: State
    user_ids: list[str]
    attributes: list[dict[str, Any]]
    item_keys: Ints
    item_ids: list[str]
    titles: list[str | None]
    genres: list[list[str]]
    details: list[tuple[str | None, dict[str, Any] | None]]
    ratings: Activity
    events: Activity
    types: dict[int, str]
    left_out: int
    """How many of the oldest ratings and events there was no room for."""


def read_snapshot(
    db: Database, progress: Progress, most_rows: Callable[[int, int], float] = lambda *_: np.inf
) -> Snapshot:
    """Waits for a running import to end. `most_rows` is given the numbers of users and items."""
    while True:
        try:
            progress.part(0, 0, "Reading the data")
            return _read(db, most_rows)
        except ImportRunning as running:
            progress.part(0, 0, str(running))
            time.sleep(0.5)


def _read(db: Database, most_rows: Callable[[int, int], float]) -> Snapshot:
    with db.snapshot() as connection:
        state = read_state(connection)
        require_whole_imports(db, connection)
        user_rows = connection.execute(select(users).order_by(users.c.key)).all()
        item_rows = connection.execute(
            select(items).where(items.c.id.is_not(None)).order_by(items.c.key)
        ).all()
        keys, types = [row.key for row in user_rows], read_types(connection)
        total, newest = _newest(connection, state, most_rows(len(user_rows), len(item_rows)))
        rated = {f"coalesce(rated_at, {UNDATED})": "f8", "rating": "f4"}
        ratings = _read_activity(
            db, connection, "palate_ratings", keys, rated, newest("palate_ratings")
        )
        done = {"microsecond": "i8", "type_key": "i4"}
        events = _read_activity(
            db, connection, "palate_events", keys, done, newest("palate_events")
        )
    return Snapshot(
        state=state,
        user_ids=[row.id for row in user_rows],
        attributes=[row.attributes or {} for row in user_rows],
        item_keys=np.array([row.key for row in item_rows], np.int32),
        item_ids=[row.id for row in item_rows],
        titles=[row.title for row in item_rows],
        genres=[row.genres or [] for row in item_rows],
        details=[(row.description, row.attributes) for row in item_rows],
        ratings=ratings,
        events=events._replace(times=seconds_of(events.times)),
        types=types,
        left_out=max(total - len(ratings.values) - len(events.values), 0),
    )


def _newest(connection: Connection, state: State, most: float) -> tuple[int, Callable[[str], str]]:
    """If there are more rows than this: their number, and each table's condition for the newest."""
    if state.ratings_written + state.events_written <= most:
        return 0, lambda _: ""
    total = sum(connection.execute(text(f"SELECT count(*) FROM {t}")).scalar_one() for t in _AGES)
    if total <= most:
        return 0, lambda _: ""
    sampled = f"WHERE (CAST(user_key AS bigint) * 7919 + item_key) % {total // _SAMPLED | 1} = 0"
    queries = (text(f"SELECT {age} FROM {table} {sampled}") for table, age in _AGES.items())
    sample = [float(each) for query in queries for each in connection.scalars(query)]
    cut = float(np.quantile(sample, 1 - most / total, method="higher"))
    return total, lambda table: f"AND {_AGES[table]} >= {cut!r}"


def seconds_of(microseconds: np.ndarray) -> Doubles:
    return np.where(microseconds == NO_TIME, UNDATED, microseconds / 1e6)


def _read_activity(
    db: Database,
    connection: Connection,
    table: str,
    user_keys: list[int],
    own: dict[str, str],
    also: str,
) -> Activity:
    columns = {"item_key": "i4", **own}
    query = text(
        f"SELECT user_key, count(*), {', '.join(map(db.joined, columns))} FROM {table} "
        f"WHERE user_key BETWEEN :first AND :last {also} GROUP BY user_key ORDER BY user_key"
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
    return Activity(np.array(list(counts.values()), np.int32), *map(np.concatenate, pieces))
