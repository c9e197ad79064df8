"""Ratings, and the rule for rating again."""

import math
from collections.abc import Collection, Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import delete, func, select, text

from palate.activity import UNDATED
from palate.contract.schemas import RatingPage, StoredRating
from palate.errors import NotFound
from palate.store.arrivals import BULK, announce, find_arrivals
from palate.store.database import Database, Write, as_json
from palate.store.items import ensure_items
from palate.store.paging import page
from palate.store.tables import items, ratings
from palate.store.users import find_user, touch_users

RatingRow = tuple[str, str, float, float | None]
"""User id, item id, rating and epoch seconds. An undated row never beats a dated one."""

_Keyed = tuple[int, int, float, float | None]
_REPLACE = text(
    "UPDATE palate_ratings SET rating = :rating, rated_at = :rated_at "
    "WHERE user_key = :user_key AND item_key = :item_key"
)


def merge_ratings(write: Write, rows: Sequence[RatingRow]) -> list[bool]:
    """Apply rows in order, creating users and items. Says of each whether it was stored.

    A row replaces the rating before it unless that one is dated later. The caller has checked
    the ids and the scale.
    """
    if not rows:
        return []
    user_keys, existing_users = touch_users(write, dict.fromkeys([row[0] for row in rows]))
    item_keys = ensure_items(write, dict.fromkeys([row[1] for row in rows]))
    keyed = [(user_keys[user], item_keys[item], rating, at) for user, item, rating, at in rows]
    arrivals = find_arrivals(write, keyed, existing_users)
    # A large batch is usually all new, and trying costs less than looking every pair up first.
    if len(keyed) >= BULK and write.try_bulk_insert(ratings, sorted(keyed, key=itemgetter(0))):
        outcomes = [True] * len(keyed)
    else:
        outcomes = _merge_one_by_one(write, keyed, existing_users)
    announce(write, "ratings", sum(outcomes), arrivals)
    return outcomes


def _merge_one_by_one(write: Write, keyed: list[_Keyed], existing_users: set[int]) -> list[bool]:
    pairs = [row[0] << 32 | row[1] for row in keyed]
    stored = _stored_times(write, {pair for pair in pairs if pair >> 32 in existing_users})
    latest, winners, outcomes = dict(stored), {}, []
    for pair, row in zip(pairs, keyed, strict=True):
        at = UNDATED if row[3] is None else row[3]
        outcomes.append(at >= latest.get(pair, -math.inf))
        if outcomes[-1]:
            latest[pair], winners[pair] = at, row
    write.bulk_insert(ratings, [row for pair, row in winners.items() if pair not in stored])
    names = ratings.columns.keys()
    if replacing := [dict(zip(names, winners[p], strict=True)) for p in stored if p in winners]:
        write.connection.execute(_REPLACE, replacing)
    return outcomes


def _stored_times(write: Write, pairs: Collection[int]) -> dict[int, float]:
    """The time of each of these (user key << 32 | item key) pairs that has a rating."""
    if not pairs:
        return {}
    found = write.run(
        f"SELECT pair, (SELECT coalesce(rated_at, {UNDATED}) FROM palate_ratings"
        "  WHERE user_key = pair >> 32 AND item_key = pair & 4294967295)"
        f" FROM (SELECT CAST(value AS bigint) AS pair FROM {write.db.each('pairs')}) AS wanted",
        pairs=as_json(sorted(pairs)),
    )
    return {pair: at for pair, at in found if at is not None}


def has_ratings(db: Database) -> bool:
    with db.read() as connection:
        return connection.execute(select(ratings).limit(1)).first() is not None


def list_ratings(db: Database, user: str, cursor: int | None, limit: int) -> RatingPage:
    with db.snapshot() as connection:
        query = (
            select(items.c.id, items.c.title, ratings.c.rating, ratings.c.rated_at)
            .join_from(ratings, items, items.c.key == ratings.c.item_key)
            .where(ratings.c.user_key == find_user(connection, user).key)
        )
        rows, following = page(connection, query, ratings.c.item_key, cursor, limit)
    found = [
        StoredRating(item=row.id, title=row.title, rating=row.rating, timestamp=row.rated_at)
        for row in rows
    ]
    return RatingPage(user=user, ratings=found, next_cursor=following)


def ratings_best_first(
    db: Database, user: str, offset: int, limit: int
) -> tuple[Sequence[Any], int]:
    """Rows with the item's `id` and `title`, and how many there are in all."""
    with db.snapshot() as connection:
        own = ratings.c.user_key == find_user(connection, user).key
        query = (
            select(items.c.id, items.c.title, ratings.c.rating)
            .join_from(ratings, items, items.c.key == ratings.c.item_key)
            .order_by(-ratings.c.rating, ratings.c.rated_at.desc().nulls_last(), ratings.c.item_key)
        )
        rows = connection.execute(query.where(own).offset(offset).limit(limit)).all()
        return rows, connection.execute(select(func.count()).where(own)).scalar_one()


def delete_rating(db: Database, user: str, item: str) -> None:
    with db.write() as write:
        user_key = find_user(write.connection, user).key
        item_key = select(items.c.key).where(items.c.id == item).scalar_subquery()
        removed = write.connection.execute(
            delete(ratings).where(ratings.c.user_key == user_key, ratings.c.item_key == item_key)
        )
        if not removed.rowcount:
            raise NotFound(f"User {user!r} has not rated item {item!r}.")
        touch_users(write, [user])


def rating_totals(db: Database, item_keys: Collection[int], established: int) -> Sequence[Any]:
    """(key, whether established, count, sum of ratings) for each kind of these items' raters.

    An established user has at least that many ratings.
    """
    query = text(
        "SELECT item_key, EXISTS (SELECT 1 FROM palate_ratings WHERE user_key = given.user_key"
        "  LIMIT 1 OFFSET :others), count(*), sum(rating) "
        f"FROM palate_ratings AS given WHERE {db.among('item_key', 'keys')} GROUP BY 1, 2"
    )
    with db.read() as connection:
        return connection.execute(
            query, {"keys": as_json(item_keys), "others": established - 1}
        ).all()
