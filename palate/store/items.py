"""Items with their titles, genres and visibility."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, or_, select, union, update

from palate.contract.schemas import Item, ItemBody, ItemPage
from palate.errors import NotFound
from palate.store.database import Database, Write
from palate.store.new_ids import require_creatable
from palate.store.paging import page
from palate.store.state import (
    State,
    count_metadata_written,
    mark_catalogue_changed,
    read_state,
    read_types,
)
from palate.store.tables import events, items, ratings, users

_ACCENTS = re.compile("[\u0300-\u036f]")


def searchable(title: str | None) -> bytes | None:
    """Without case or accents. As bytes, it owes nothing to a database's locale or encoding."""
    if title is None:
        return None
    letters = unicodedata.normalize("NFKD", title).casefold()
    return (letters if letters.isascii() else _ACCENTS.sub("", letters)).encode()


def ensure_items(write: Write, ids: Collection[str]) -> dict[str, int]:
    """The keys of these items, creating those that are unknown."""
    known = write.keys_of(items, ids)
    created = write.new_keys(items, [name for name in ids if name not in known])
    if created:
        require_creatable(created)
        blank = None, None, False, write.revision, None
        write.bulk_insert(items, [(key, name, *blank) for name, key in created.items()])
        mark_catalogue_changed(write)
    return known | created


def put_items(write: Write, fields: Mapping[str, Mapping[str, Any]]) -> None:
    """Create these items or change them. All name the same of `title`, `genres` and `hidden`."""
    keys = ensure_items(write, fields)
    write.connection.execute(
        update(items).where(items.c.key == bindparam("item_key")),
        [
            {"item_key": keys[name], "revision": write.revision, **given}
            | ({"search": searchable(given["title"])} if "title" in given else {})
            for name, given in fields.items()
        ],
    )
    count_metadata_written(write, len(fields))
    mark_catalogue_changed(write)


def merge_items(write: Write, rows: Sequence[tuple[Any, ...]], add_genres_since: int) -> None:
    """Apply rows of (id, title, genres, hidden), where None leaves a field as it is.

    A file may give one genre a row. So genres replace those from before `add_genres_since`, the
    import's first revision, and add to those written since.
    """
    stored = write.rows_of(items, [row[0] for row in rows])
    merged = {
        row.id: {"title": row.title, "genres": row.genres, "hidden": row.hidden} for row in stored
    }
    adding = {row.id for row in stored if row.revision >= add_genres_since}
    for item, title, genres, hidden in rows:
        fields = merged.setdefault(item, {"title": None, "genres": None, "hidden": False})
        if genres is not None:
            earlier = (fields["genres"] or []) if item in adding else []
            genres = list(dict.fromkeys(earlier + genres))
            adding.add(item)
        given = {"title": title, "genres": genres, "hidden": hidden}
        fields.update({name: value for name, value in given.items() if value is not None})
    put_items(write, merged)


def put_item(db: Database, item: str, body: ItemBody) -> Item:
    """Change the fields that the body names, so that hiding an item keeps its title."""
    with db.write() as write:
        put_items(write, {item: body.model_dump(exclude_unset=True)})
        return _item(_find_item(write.connection, item))


def get_item(db: Database, item: str) -> Item:
    with db.read() as connection:
        return _item(_find_item(connection, item))


def list_items(db: Database, search: str | None, cursor: int | None, limit: int) -> ItemPage:
    query = select(items).where(items.c.id.is_not(None))
    if part := searchable(search):
        in_title = db.position(part, items.c.search) > 0
        query = query.where(or_(items.c.id == search, in_title))
    with db.read() as connection:
        rows, following = page(connection, query, items.c.key, cursor, limit)
    return ItemPage(items=[_item(row) for row in rows], next_cursor=following)


def delete_item(db: Database, item: str) -> None:
    with db.write() as write:
        key = _find_item(write.connection, item).key
        raters = union(
            *(select(t.c.user_key).where(t.c.item_key == key) for t in (ratings, events))
        )
        emptied = dict.fromkeys(["id", "title", "genres", "search"])
        for statement in (
            update(users).where(users.c.key.in_(raters)).values(revision=write.revision),
            *(delete(table).where(table.c.item_key == key) for table in (ratings, events)),
            update(items).where(items.c.key == key).values(revision=write.revision, **emptied),
        ):
            write.connection.execute(statement)
        mark_catalogue_changed(write)


def items_changed_since(db: Database, revision: int) -> tuple[State, Sequence[Any], dict[int, str]]:
    """The state, those items' rows with the deleted among them, and the types of event by key."""
    query = select(*(column for column in items.c if column is not items.c.search))
    with db.snapshot() as connection:
        changed = connection.execute(query.where(items.c.revision > revision)).all()
        return read_state(connection), changed, read_types(connection)


def no_such_item(item: str) -> NotFound:
    return NotFound(f"There is no item {item!r}. PUT the item, or post a rating of it.")


def _find_item(connection: Connection, item: str) -> Any:
    row = connection.execute(select(items).where(items.c.id == item)).first()
    if row is None:
        raise no_such_item(item)
    return row


def _item(row: Any) -> Item:
    return Item(id=row.id, title=row.title, genres=row.genres or [], hidden=row.hidden)
