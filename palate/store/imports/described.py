"""Stored users and items as plain fields: compared and changed."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from palate.contract.admin import Kind
from palate.store import items, tables, users
from palate.store.database import Write, as_json
from palate.store.state import mark_catalogue_changed

Fields = dict[str, Any]
TABLES = {"users": tables.users, "items": tables.items}
_ABSENT = object()


class Edit(NamedTuple):
    """None for one that does not exist."""

    id: str
    before: Fields | None
    after: Fields | None
    key: int = 0
    """Of one that is removed, so that it can come back as itself."""


def blank(kind: Kind) -> Fields:
    return dict(items.BLANK) if kind == "items" else {"attributes": {}}


def fields_of(kind: Kind, row: Any) -> Fields:
    return dict(items.fields_of(row)) if kind == "items" else {"attributes": row.attributes or {}}


def edited(
    kind: Kind, name: str, before: Fields | None, rows: Sequence[Fields], mirror: bool
) -> Fields:
    """A missing value leaves a field as it is, but a mirror clears it. Rows' genres add up.

    A row's `attributes` are a whole set of them, and its `columns` single ones.
    """
    empty, given, attributes = blank(kind), dict[str, Any](), dict[str, Any]()
    before = before or empty
    for row in rows:
        for target, pairs in ((given, row), (attributes, row.get("columns", {}))):
            for field, value in pairs.items():
                if value is None and mirror:
                    target.setdefault(field, None)
                elif target is given and field == "genres" and value is not None:
                    given[field] = list(dict.fromkeys((given.get(field) or []) + value))
                elif value is not None:
                    target[field] = value
        attributes |= row.get("attributes") or {}
    if mirror and "attributes" in given:
        before = before | {"attributes": {}}
    given = {f: empty[f] if v is None else v for f, v in given.items() if f in empty}
    if kind == "items":
        return dict(items.changed_fields(name, before, given | {"attributes": attributes}))
    cleared = {
        field for row in rows for field in row.get("columns", ()) if attributes.get(field) is None
    }
    merged = before["attributes"] | attributes
    return {"attributes": {f: v for f, v in merged.items() if not (mirror and f in cleared)}}


def apply_edits(write: Write, kind: Kind, edits: Sequence[Edit]) -> list[Edit]:
    """Of those that have an `after`. A field that is not as it was `before` is left alone."""
    stored = {row.id: row for row in write.rows_of(TABLES[kind], [edit.id for edit in edits])}
    done = []
    for name, before, after, _ in edits:
        now = fields_of(kind, stored[name]) if name in stored else None
        if after is not None and (now or not before):
            merged = _three_way(now or blank(kind), before or blank(kind), after)
            if merged != now:
                done.append(Edit(name, now, merged))
    changed = {edit.id: edit.after for edit in done if edit.after}
    if kind == "items":
        items.store_items(write, stored, changed)
    elif changed:
        users.put_users(write, {name: own["attributes"] for name, own in changed.items()})
    return done


def _three_way(
    now: Mapping[str, Any], before: Mapping[str, Any], after: Mapping[str, Any]
) -> Fields:
    if now == before:
        return dict(after)
    merged = {}
    for name in {**after, **now}:
        own, old, new = (each.get(name, _ABSENT) for each in (now, before, after))
        if isinstance(own, dict):
            merged[name] = _three_way(own, old, new)
        elif (value := new if own == old else own) is not _ABSENT:
            merged[name] = value
    return merged


def remove(write: Write, kind: Kind, keys: Sequence[int]) -> None:
    """They have no ratings or events."""
    if kind == "items":
        items.remove_items(write, keys)
    else:
        write.run(
            f"DELETE FROM palate_users WHERE {write.db.among('key', 'keys')}", keys=as_json(keys)
        )


def remove_if_bare(write: Write, kind: Kind, ids: Sequence[str]) -> int:
    """Those of which nothing is stored but the id."""
    rows = write.rows_of(TABLES[kind], ids)
    own = f"WHERE {kind[:-1]}_key = CAST(wanted.value AS integer) LIMIT 1"
    bare = write.run(
        f"SELECT CAST(value AS integer) FROM {write.db.each('keys')} AS wanted WHERE coalesce("
        f"(SELECT 1 FROM palate_ratings {own}), (SELECT 1 FROM palate_events {own})) IS NULL",
        keys=as_json(row.key for row in rows if fields_of(kind, row) == blank(kind)),
    )
    if bare:
        remove(write, kind, [key for (key,) in bare])
    return len(bare)


def revive(write: Write, kind: Kind, edits: Sequence[Edit]) -> int:
    """Bring back removed ones under their old keys, unless their ids are in use again."""
    taken = write.keys_of(TABLES[kind], [edit.id for edit in edits])
    free = [edit for edit in edits if edit.id not in taken]
    restore = (
        "UPDATE palate_items SET id = :id, hidden = false, revision = :revision WHERE key = :key"
    )
    if kind == "users":
        restore = (
            "INSERT INTO palate_users VALUES (:key, :id, NULL, :revision) ON CONFLICT DO NOTHING"
        )
    for edit in free:
        write.run(restore, id=edit.id, key=edit.key, revision=write.revision)
    mark_catalogue_changed(write)
    apply_edits(write, kind, [Edit(edit.id, None, edit.before) for edit in free])
    return len(free)
