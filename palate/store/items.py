"""Items, and all that describes them."""

import re
import time
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, and_, bindparam, case, delete, or_, select, union, update

from palate.contract import limits
from palate.contract.schemas import Item, ItemBody, ItemPage, NewItem, WriteCounts
from palate.errors import InvalidInput, NotFound
from palate.store.database import Database, Reading, Write
from palate.store.event_counts import remove_events
from palate.store.names import Names, ensure_attribute_names, read_names
from palate.store.new_ids import require_creatable
from palate.store.paging import page
from palate.store.state import (
    State,
    count_metadata_written,
    mark_catalogue_changed,
    read_state,
)
from palate.store.tables import events, items, ratings, users

Fields = Mapping[str, Any]
BLANK: Fields = ItemBody().model_dump()
_REPLACE = update(items).where(items.c.key == bindparam("item_key"))
_CHANGED = select(
    *(column for column in items.c if column.name not in ("search", "description")),
    case((items.c.revision > bindparam("described"), items.c.description)).label("description"),
).where(items.c.revision > bindparam("since"))
_SEARCHED_WORDS = 20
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
    new = {name: BLANK for name in ids if name not in known}
    require_creatable(new)
    return known | create_items(write, new)


def create_items(write: Write, fields: Mapping[str, Fields]) -> dict[str, int]:
    created, now = write.new_keys(items, list(fields)), time.time() if write.has_model else None
    if created:
        rows = [
            (
                *(created[name], name, own["title"], _json(own["genres"]), own["hidden"]),
                *(write.revision, searchable(own["title"]), own["description"], own["added_at"]),
                *(_json(own["attributes"]), now),
            )
            for name, own in fields.items()
        ]
        write.bulk_insert(items, rows)
        mark_catalogue_changed(write)
    return created


def _json(value: Any) -> str | None:
    return orjson.dumps(value).decode() if value else None


def put_items(write: Write, changes: Sequence[tuple[str, Fields]]) -> None:
    """Create these items, or change the fields that are given."""
    stored = {row.id: row for row in write.rows_of(items, {item for item, _ in changes})}
    merged = {item: fields_of(row) for item, row in stored.items()}
    for item, given in changes:
        merged[item] = changed_fields(item, merged.get(item, BLANK), given)
    require_creatable(merged.keys() - stored.keys())
    store_items(write, stored, merged)


def store_items(write: Write, stored: Mapping[str, Any], wanted: Mapping[str, Fields]) -> None:
    """Give them all their fields. `stored` has the rows of those that exist."""
    before = {item: fields_of(row) for item, row in stored.items()}
    changed = {item: own for item, own in wanted.items() if own != before.get(item)}
    ensure_attribute_names(write, (name for own in changed.values() for name in own["attributes"]))
    create_items(write, {item: own for item, own in changed.items() if item not in stored})
    if replacing := [
        {"item_key": stored[item].key, "search": searchable(own["title"]), **own}
        | {"revision": write.revision}
        for item, own in changed.items()
        if item in stored
    ]:
        write.connection.execute(_REPLACE, replacing)
        mark_catalogue_changed(write)
    # Stock changes all day, and tells a training nothing.
    told = sum(_told(own) != _told(before.get(item)) for item, own in changed.items())
    count_metadata_written(write, told)


def _told(fields: Fields | None) -> object:
    return fields and (
        *(fields[name] for name in ("title", "genres", "description")),
        [value for value in fields["attributes"].values() if isinstance(value, str | list)],
    )


def changed_fields(item: str, fields: Fields, given: Fields) -> Fields:
    """Attributes are merged by name, in any letter case, and None removes one."""
    if not given.get("attributes"):
        return {**fields, **given, "attributes": fields["attributes"]}
    pairs = *fields["attributes"].items(), *given["attributes"].items()
    latest = {name.casefold(): (name, value) for name, value in pairs}
    attributes = {name: value for name, value in latest.values() if value is not None}
    if len(attributes) > limits.ATTRIBUTES:
        raise InvalidInput(f"Item {item!r} would have more than {limits.ATTRIBUTES} attributes.")
    return {**fields, **given, "attributes": attributes}


def put_many_items(db: Database, bodies: Sequence[NewItem]) -> WriteCounts:
    with db.write() as write:
        put_items(write, [(body.id, body.model_dump(exclude_unset=True)) for body in bodies])
    return WriteCounts(stored=len(bodies), ignored=0)


def put_item(db: Database, item: str, body: ItemBody) -> Item:
    """Change the fields that the body names, so that hiding an item keeps its title."""
    with db.write() as write:
        put_items(write, [(item, body.model_dump(exclude_unset=True))])
        return _item(_find_item(write.connection, item))


def get_item(db: Database, item: str) -> Item:
    with db.read() as connection:
        return _item(_find_item(connection, item))


def get_items(db: Database, ids: Collection[str]) -> dict[str, Item]:
    with db.read() as connection:
        return {row.id: _item(row) for row in Reading(db, connection).rows_of(items, ids)}


def list_items(
    db: Database, search: str | None, cursor: int | None, limit: int, by_words: bool = False
) -> ItemPage:
    query = select(items).where(items.c.id.is_not(None))
    if phrase := searchable(search):
        parts = (by_words and phrase.split()[:_SEARCHED_WORDS]) or [phrase]
        in_title = and_(*(db.position(part, items.c.search) > 0 for part in parts))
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
        for statement in (
            update(users).where(users.c.key.in_(raters)).values(revision=write.revision),
            delete(ratings).where(ratings.c.item_key == key),
        ):
            write.connection.execute(statement)
        remove_events(write, events.c.item_key == key)
        remove_items(write, [key])


def remove_items(write: Write, keys: Sequence[int]) -> None:
    emptied = dict.fromkeys({*BLANK, "id", "search"} - {"hidden"})
    write.connection.execute(
        update(items).where(items.c.key.in_(keys)).values(revision=write.revision, **emptied)
    )
    mark_catalogue_changed(write)


def items_changed_since(
    db: Database, revision: int, described_at: int
) -> tuple[State, Sequence[Any], Names | None]:
    """The state, those items' rows with the deleted among them, and the names if they changed.

    A description is left out if it is no later than `described_at`.
    """
    with db.snapshot() as connection:
        changed = connection.execute(_CHANGED, {"since": revision, "described": described_at}).all()
        state = read_state(connection)
        return state, changed, read_names(connection) if state.names_revision > revision else None


def no_such_item(item: str) -> NotFound:
    return NotFound(f"There is no item {item!r}. PUT the item, or post a rating of it.")


def _find_item(connection: Connection, item: str) -> Any:
    row = connection.execute(select(items).where(items.c.id == item)).first()
    if row is None:
        raise no_such_item(item)
    return row


def fields_of(row: Any) -> Fields:
    return {
        name: blank if (own := getattr(row, name)) is None else own for name, blank in BLANK.items()
    }


def _item(row: Any) -> Item:
    return Item(id=row.id, **fields_of(row))
