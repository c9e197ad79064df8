"""Events, and their types."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, text, tuple_

from palate.activity import DISMISS, UNDATED
from palate.contract.limits import EVENT_TYPES
from palate.contract.schemas import EventPage, StoredEvent
from palate.errors import InvalidInput
from palate.store.arrivals import BULK, announce, find_arrivals
from palate.store.database import Database, Write
from palate.store.event_counts import add_counts, remove_events
from palate.store.items import ensure_items
from palate.store.state import mark_names_changed
from palate.store.tables import event_types, events, items
from palate.store.users import find_user, touch_users

EventRow = tuple[str, str, str, float | None, float | None, str | None]
"""User id, item id, type, epoch seconds, value and list id."""

NO_TIME = int(UNDATED)
CURSOR = re.compile(r"^-?(1?[0-9]{1,18})(_[0-9]{1,9}){2}$")
_Key = tuple[int, int, int, int]


def merge_events(write: Write, rows: Sequence[EventRow]) -> list[bool]:
    """Says of each row whether it was stored, as it is unless the same event is there already."""
    if not rows:
        return []
    type_keys = ensure_types(write, {row[2] for row in rows})
    user_keys, stored_users = touch_users(write, dict.fromkeys([row[0] for row in rows]))
    item_keys = ensure_items(write, dict.fromkeys([row[1] for row in rows]))
    keyed = [
        (
            user_keys[user],
            NO_TIME if at is None else round(at * 1e6),
            item_keys[item],
            type_keys[kind],
            value,
            list_id,
        )
        for user, item, kind, at, value, list_id in rows
    ]
    contacts = [
        (new[0], new[2], None, row[3])
        for new, row in zip(keyed, rows, strict=True)
        if new[3] != DISMISS
    ]
    arrivals = find_arrivals(write, contacts, stored_users)
    # A large batch is usually all new, and trying costs less than looking every event up first.
    if len(keyed) >= BULK and write.try_bulk_insert(events, sorted(keyed, key=itemgetter(0))):
        outcomes = [True] * len(keyed)
    else:
        taken, outcomes = (
            _stored_keys(write, {row[:4] for row in keyed if row[0] in stored_users}),
            [],
        )
        for row in keyed:
            outcomes.append(row[:4] not in taken)
            taken.add(row[:4])
        write.bulk_insert(events, [row for row, new in zip(keyed, outcomes, strict=True) if new])
    add_counts(write, Counter(map(itemgetter(3), compress(keyed, outcomes))))
    announce(write, "events", sum(outcomes), arrivals)
    return outcomes


def _stored_keys(write: Write, keys: Collection[_Key]) -> set[_Key]:
    if not keys:
        return set()
    # They are whole numbers of our own making, and neither database binds a table of them.
    found = write.connection.exec_driver_sql(
        f"SELECT * FROM (VALUES {','.join(map(str, sorted(keys)))}) AS wanted WHERE ("
        " SELECT 1 FROM palate_events WHERE user_key = column1 AND microsecond = column2"
        " AND item_key = column3 AND type_key = column4) = 1"
    )
    return {(row[0], row[1], row[2], row[3]) for row in found}


def require_few_types(stored: Iterable[str], more: Iterable[str]) -> None:
    if len({name.casefold() for names in (stored, more) for name in names}) > EVENT_TYPES:
        raise InvalidInput(
            f"That makes more than {EVENT_TYPES} types of event. A type is a short name such as "
            "view or purchase."
        )


def ensure_types(write: Write, names: set[str]) -> dict[str, int]:
    keys: dict[str, int] = dict(write.run("SELECT id, key FROM palate_event_types"))
    require_few_types(keys, names)
    for name in sorted(names):
        if (folded := name.casefold()) not in keys:
            keys[folded] = DISMISS if folded == "dismiss" else max([DISMISS, *keys.values()]) + 1
            write.bulk_insert(event_types, [(keys[folded], folded, name, 0)])
            mark_names_changed(write)
    return {name: keys[name.casefold()] for name in names}


def list_events(
    db: Database, user: str, kind: str | None, item: str | None, cursor: str | None, limit: int
) -> EventPage:
    """Newest first."""
    place = events.c.microsecond, events.c.item_key, events.c.type_key
    with db.snapshot() as connection:
        query = (
            select(
                *place,
                items.c.id,
                items.c.title,
                event_types.c.name,
                events.c.value,
                events.c.list_id,
            )
            .join_from(events, items, items.c.key == events.c.item_key)
            .join(event_types, event_types.c.key == events.c.type_key)
            .where(*_matching(connection, user, kind, item))
            .order_by(*(column.desc() for column in place))
        )
        if cursor:
            query = query.where(tuple_(*place) < tuple(map(int, cursor.split("_"))))
        rows = connection.execute(query.limit(limit + 1)).all()
    found = [
        StoredEvent(
            item=row.id,
            title=row.title,
            type=row.name,
            timestamp=None if row.microsecond == NO_TIME else row.microsecond / 1e6,
            value=row.value,
            list_id=row.list_id,
        )
        for row in rows[:limit]
    ]
    following = "_".join(map(str, rows[limit - 1][:3])) if len(rows) > limit else None
    return EventPage(user=user, events=found, next_cursor=following)


def delete_events(db: Database, user: str, kind: str | None, item: str | None) -> None:
    with db.write() as write:
        remove_events(write, *_matching(write.connection, user, kind, item))
        touch_users(write, [user])
    db.engines.erase_deleted()


def _matching(
    connection: Connection, user: str, kind: str | None, item: str | None
) -> list[ColumnElement[bool]]:
    conditions = [events.c.user_key == find_user(connection, user).key]
    for column, table, name in [
        (events.c.type_key, event_types, kind and kind.casefold()),
        (events.c.item_key, items, item),
    ]:
        if name is not None:
            conditions.append(
                column
                == select(table.c.key).where(table.c.id == name).correlate(None).scalar_subquery()
            )
    return conditions


def users_of(db: Database, item_key: int, most: int) -> Sequence[Any]:
    """The ids of the oldest accounts that have rated the item or have an event with it."""
    touched = "SELECT user_key FROM {} WHERE item_key = :item".format
    query = text(
        f"SELECT id FROM palate_users WHERE key IN ({touched('palate_ratings')} UNION "
        f"{touched('palate_events')} ORDER BY 1 LIMIT :most) ORDER BY key"
    )
    with db.read() as connection:
        return connection.scalars(query, {"item": item_key, "most": most}).all()
