"""Every rating, user or item, streamed from one snapshot."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import JSON, Select, func, literal_column, select

from palate.contract.admin import Kind
from palate.store.database import Database
from palate.store.tables import items, ratings, users

_QUERIES: dict[Kind, Select[*tuple[Any, ...]]] = {
    "ratings": select(users.c.id, items.c.id, ratings.c.rating, ratings.c.rated_at)
    .join_from(ratings, users, users.c.key == ratings.c.user_key)
    .join(items, items.c.key == ratings.c.item_key)
    .order_by(ratings.c.user_key, ratings.c.item_key),
    "users": select(
        users.c.id, func.coalesce(users.c.attributes, literal_column("'{}'"), type_=JSON)
    ).order_by(users.c.key),
    "items": select(
        items.c.id,
        items.c.title,
        func.coalesce(items.c.genres, literal_column("'[]'"), type_=JSON),
        items.c.hidden,
    )
    .where(items.c.id.is_not(None))
    .order_by(items.c.key),
}


def dump(db: Database, kind: Kind) -> Iterator[Sequence[Sequence[Any]]]:
    with db.snapshot() as connection:
        yield from connection.execute(
            _QUERIES[kind].execution_options(yield_per=50_000)
        ).partitions()
