"""Every rating, event, user or item, streamed from one snapshot."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import JSON, Double, Select, cast, func, literal_column, select

from palate.contract.admin import Kind
from palate.store.database import Database
from palate.store.events import NO_TIME
from palate.store.tables import event_types, events, items, ratings, users

_QUERIES: dict[Kind, Select[*tuple[Any, ...]]] = {
    "ratings": select(users.c.id, items.c.id, ratings.c.rating, ratings.c.rated_at)
    .join_from(ratings, users, users.c.key == ratings.c.user_key)
    .join(items, items.c.key == ratings.c.item_key)
    .order_by(ratings.c.user_key, ratings.c.item_key),
    "events": select(
        users.c.id,
        items.c.id,
        event_types.c.name,
        cast(func.nullif(events.c.microsecond, NO_TIME), Double) / literal_column("1e6", Double),
        events.c.value,
    )
    .join_from(events, users, users.c.key == events.c.user_key)
    .join(items, items.c.key == events.c.item_key)
    .join(event_types, event_types.c.key == events.c.type_key)
    .order_by(*events.primary_key),
    "users": select(
        users.c.id, func.coalesce(users.c.attributes, literal_column("'{}'"), type_=JSON)
    ).order_by(users.c.key),
    "items": select(
        items.c.id,
        items.c.title,
        func.coalesce(items.c.genres, literal_column("'[]'"), type_=JSON),
        items.c.hidden,
        items.c.description,
        items.c.added_at,
        func.coalesce(items.c.attributes, literal_column("'{}'"), type_=JSON),
    )
    .where(items.c.id.is_not(None))
    .order_by(items.c.key),
}


def dump(db: Database, kind: Kind) -> Iterator[Sequence[Sequence[Any]]]:
    with db.snapshot() as connection:
        yield from connection.execute(
            _QUERIES[kind].execution_options(yield_per=50_000)
        ).partitions()
