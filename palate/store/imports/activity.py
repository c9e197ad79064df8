"""Stored ratings and events as arrays of ROW: read, compared and changed."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, text

from palate.activity import DISMISS, RATING, UNDATED
from palate.contract.admin import ImportCounts, Kind
from palate.kernels.arrays import Flags, Records
from palate.store import tables
from palate.store.arrivals import announce, find_arrivals
from palate.store.database import Database, Write, as_json
from palate.store.event_counts import add_counts
from palate.store.events import NO_TIME
from palate.store.imports.staging import ROW, joined
from palate.store.users import touch_users

NO_ROWS = np.empty(0, ROW)
KINDS: tuple[Kind, Kind] = ("ratings", "events")
_COLUMNS = {
    "ratings": {"user": "user_key", "item": "item_key", "time": "rated_at", "value": "rating"},
    "events": {
        "user": "user_key",
        "item": "item_key",
        "kind": "type_key",
        "time": "microsecond",
        "value": "value",
    },
}


class Change(NamedTuple):
    """A row that changes is both removed and added. Rows name users by their place here."""

    kind: Kind
    users: list[str]
    removed: Records
    added: Records


def read_rows(
    db: Database,
    connection: Connection,
    kind: Kind,
    keys: Collection[int],
    by: str = "user_key",
    between: Records | None = None,
) -> Records:
    """Of these users or items, with users by key. `between` holds events to the span of those."""
    if not keys:
        return NO_ROWS
    # SQLite writes a float with all its digits only when it is quoted.
    exact = "quote({})" if db.is_sqlite else "{}"
    columns = [
        db.joined(name if "key" in name else exact.format(f"coalesce({name}, {NO_TIME})"))
        for name in _COLUMNS[kind].values()
    ]
    where = db.among(by, "keys")
    if between is not None and kind == "events":
        where += (
            f" AND microsecond BETWEEN {between['time'].min():.0f} AND {between['time'].max():.0f}"
        )
    query = f"SELECT count(*), {', '.join(columns)} FROM palate_{kind} WHERE {where}"
    count, *texts = connection.execute(text(query), {"keys": as_json(keys)}).one()
    if not count:
        return NO_ROWS
    rows = np.full(count, RATING, ROW)
    for name, numbers in zip(_COLUMNS[kind], texts, strict=True):
        is_whole = "." not in numbers and "e" not in numbers  # Several times quicker to read.
        rows[name] = np.fromstring(numbers, np.int64 if is_whole else float, sep=",")
    return rows


def compare(
    kind: Kind, stored: Records, given: Records, mirror: bool, counts: ImportCounts
) -> tuple[Records, Records]:
    """What to remove and what to add. The latest rating wins, and the first of equal events."""
    both = joined([stored, given])
    pairs = both["user"].astype(np.int64) << 32 | both["item"].astype(np.uint32)
    order = pairs.argsort(kind="stable")
    if kind == "events":
        order = np.lexsort((both["kind"], both["time"], pairs))
    keys = [pairs[order], *(both[name][order] for name in ("time", "kind") * (kind == "events"))]
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    firsts, groups = order[is_first], np.cumsum(is_first) - 1
    is_given, best = order >= len(stored), np.full(len(firsts), -1)
    places, groups = order[is_given], groups[is_given]
    last_wins = np.arange(len(places))[::-1]
    if kind == "ratings" and (groups[1:] == groups[:-1]).any():
        last_wins = both["time"][places].argsort(kind="stable")
    best[groups[last_wins]] = places[last_wins]

    is_stored, is_given = firsts < len(stored), best >= 0
    (old_time, old_value), (time, value) = (
        (both["time"][each], both["value"][each]) for each in (firsts, best)
    )
    is_same = is_stored & is_given & (old_time == time) & (old_value == value)
    is_changed = is_stored & is_given & ~is_same
    if not mirror:
        is_same |= is_changed & (value == UNDATED)
        is_changed &= ~is_same & (time >= old_time)
    is_gone = is_stored & ~is_given & mirror
    new, changed, same, gone = (int(e.sum()) for e in (~is_stored, is_changed, is_same, is_gone))
    counts.new, counts.changed = counts.new + new, counts.changed + changed
    counts.unchanged, counts.removed = counts.unchanged + same, counts.removed + gone
    counts.superseded += len(given) - new - changed - same
    return both.take(firsts[is_changed | is_gone]), both.take(best[is_changed | ~is_stored])


def apply_change(write: Write, change: Change, since: int) -> tuple[Change, set[str]]:
    """Leave alone what has been written after that revision. Returns what was done, and the
    users who were created."""
    kind, names, removed, added = change
    found = {row.id: row for row in write.rows_of(tables.users, names)}
    moved = {
        found[n].key: i for i, n in enumerate(names) if n in found and found[n].revision > since
    }
    is_moved = np.array([n not in found or found[n].key in moved for n in names])
    current = read_rows(write.db, write.connection, kind, moved, between=joined([removed, added]))
    current = renumbered(current, "user", moved)
    is_missed = is_moved[removed["user"]] & ~_among(removed, current)
    in_the_way = joined([current[~_among(current, removed)], removed[is_missed]])
    is_free = ~_among(_identities(kind, added), _identities(kind, in_the_way))
    is_free &= ~np.isin(added["item"], _deleted_items(write, added))
    if kind == "ratings" and write.scale:
        is_free &= (write.scale.low <= added["value"]) & (added["value"] <= write.scale.high)
    removed, added = removed.compress(~is_missed), added.compress(is_free)

    places = np.union1d(removed["user"], added["user"]).tolist()
    touched = [names[place] for place in places]
    keys, stored = touch_users(write, touched, {n: found[n].key for n in touched if n in found})
    key_of = {place: keys[names[place]] for place in places}
    table = tables.metadata.tables[f"palate_{kind}"]
    write.bulk_delete(table, _as_stored(kind, renumbered(removed, "user", key_of)))
    rows = _as_stored(kind, new := renumbered(added, "user", key_of))
    arrivals = b""
    if write.has_model:
        news = new[(new["kind"] != DISMISS) & (new["time"] > UNDATED)]
        news = news[
            ~_among(_identities(kind, news), _identities(kind, renumbered(removed, "user", key_of)))
        ]
        contacts = [
            (user, item, value, at) if kind == "ratings" else (user, item, None, at / 1e6)
            for user, item, _, at, value in news.tolist()
        ]
        arrivals = find_arrivals(write, contacts, stored)
    write.bulk_insert(table, rows)
    if kind == "events":
        (gained := Counter(added["kind"].tolist())).subtract(removed["kind"].tolist())
        add_counts(write, gained)
    announce(write, "ratings" if kind == "ratings" else "events", len(rows), arrivals)
    return Change(kind, names, removed, added), keys.keys() - found.keys()


def renumbered(rows: Records, field: str, numbers: dict[int, int]) -> Records:
    old, new = np.array(sorted(numbers.items()), np.int32).reshape(-1, 2).T
    rows = joined([rows])
    rows[field] = new[old.searchsorted(rows[field])]
    return rows


def count_changed(change: Change) -> int:
    both = _identities(change.kind, joined([change.removed, change.added]))
    return len(np.unique(both.view(f"V{ROW.itemsize}")))


def _identities(kind: Kind, rows: Records) -> Records:
    rows = joined([rows])
    rows[["time", "value"] if kind == "ratings" else "value"] = 0
    return rows


def _among(rows: Records, others: Records) -> Flags:
    if not len(others):
        return np.zeros(len(rows), bool)
    known = set(others.view(f"V{ROW.itemsize}").tolist())
    return np.fromiter(
        map(known.__contains__, rows.view(f"V{ROW.itemsize}").tolist()), bool, len(rows)
    )


def _deleted_items(write: Write, rows: Records) -> list[int]:
    query = f"SELECT key FROM palate_items WHERE id IS NULL AND {write.db.among('key', 'keys')}"
    return [key for (key,) in write.run(query, keys=as_json(np.unique(rows["item"]).tolist()))]


def _as_stored(kind: Kind, rows: Records) -> list[tuple[Any, ...]]:
    def or_null(numbers: np.ndarray) -> Any:
        is_null = numbers == UNDATED
        return np.where(is_null, np.array(None), numbers) if is_null.any() else numbers

    users, items, values = rows["user"], rows["item"], or_null(rows["value"])
    columns = [users, items, values, or_null(rows["time"])]
    if kind == "events":
        nulls = np.full(len(rows), None)
        columns = [users, rows["time"].astype(np.int64), items, rows["kind"], values, nulls]
    return list(zip(*(column.tolist() for column in columns), strict=True))
