"""Take an import back from its journal. What has been written since stays as it is."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import orjson
from sqlalchemy import delete, func, select, true, update

from palate.contract.admin import Kind, Undone
from palate.errors import Conflict
from palate.scale import ASSUMED_SCALE, Scale
from palate.store import tables
from palate.store.database import Database, Write
from palate.store.imports import described, log
from palate.store.imports.activity import Change, apply_change, count_changed
from palate.store.imports.applying import PAUSE_FOR_OTHER_WRITERS
from palate.store.imports.described import Edit
from palate.store.imports.indexes import restore_indexes
from palate.store.imports.staging import ROW, ROWS_AT_A_TIME, joined
from palate.store.state import set_scale
from palate.store.tables import undo

_ENTRIES_AT_A_TIME = 4_000
_Reverse = Callable[[Write, Kind, Sequence[Any]], tuple[int, int]]
"""It gives how many rows it restored, and how many there were."""


def undo_import(db: Database, number: int | None = None) -> Undone:
    """An undo that is interrupted carries on when it is run again."""
    with db.locked() as connection:
        found = log.find_import(db, connection, number)
        if found.status == "undone":
            raise Conflict(f"Import {found.id} has been undone already.")
        if found.status == "running" and found.is_alive:
            raise Conflict(f"Import {found.id} is still running. Stop it or wait, then undo it.")
        log.mark(db, connection, found.id, status="undoing" if found.revision else "undone")
    result = Undone(id=found.id, name=found.name, restored=0, kept=0, notes=[])
    if not found.revision:
        return result
    restore_indexes(db, at_once=True)
    # Ratings need their user and item, so those come back first and go last.
    passes: list[tuple[Kind, _Reverse]] = [("users", _revive), ("items", _revive)]
    passes += [("events", _reverse_change), ("ratings", _reverse_change)]
    passes += [("users", _reverse_edits), ("items", _reverse_edits)]
    for kind, reverse in passes:
        owner: str | None = ""
        while owner is not None:
            with db.write() as write:
                own = [undo.c.import_id == found.id, undo.c.kind == kind, undo.c.owner > owner]
                own.append(undo.c.added.is_(None) if reverse is _revive else true())
                if (owner := _last_owner(write, own)) is not None:
                    own.append(undo.c.owner <= owner)
                    entries = write.connection.execute(select(undo).where(*own)).all()
                    for batch in _latest_first(entries):
                        restored, given = reverse(write, kind, batch)
                        result.restored += restored
                        result.kept += given - restored
                    write.connection.execute(delete(undo).where(*own))
                log.mark(db, write.connection, found.id)
            time.sleep(PAUSE_FOR_OTHER_WRITERS)
    with db.write() as write:
        if found.scales and write.scale:
            result.notes += _restore_scale(write, write.scale, *found.scales)
        log.mark(db, write.connection, found.id, status="undone", revision=write.revision)
    return result


def _last_owner(write: Write, own: list[Any]) -> str | None:
    """Of as many entries as one transaction should take."""
    old, new = (func.coalesce(func.length(side), 0) for side in (undo.c.removed, undo.c.added))
    query = (
        select(undo.c.owner, old + new).where(*own).order_by(undo.c.owner).limit(_ENTRIES_AT_A_TIME)
    )
    found = write.connection.execute(query).all()
    fitting = np.cumsum([row[1] for row in found]).searchsorted(ROWS_AT_A_TIME * ROW.itemsize)
    return found[: int(fitting) + 1][-1][0] if found else None


def _latest_first(entries: Sequence[Any]) -> list[list[Any]]:
    """Batches in which no owner comes twice."""
    batches: dict[int, list[Any]] = {}
    turns: dict[str, int] = {}
    for entry in sorted(entries, key=lambda entry: -entry.revision):
        turns[entry.owner] = turn = turns.get(entry.owner, -1) + 1
        batches.setdefault(turn, []).append(entry)
    return list(batches.values())


def _revive(write: Write, kind: Kind, entries: Sequence[Any]) -> tuple[int, int]:
    kept = [orjson.loads(entry.removed) for entry in entries]
    edits = [
        Edit(e.owner, before, None, key) for e, (key, before) in zip(entries, kept, strict=True)
    ]
    return described.revive(write, kind, edits), len(edits)


def _reverse_change(write: Write, kind: Kind, entries: Sequence[Any]) -> tuple[int, int]:
    sides = []
    for packed in ([e.added for e in entries], [e.removed or b"" for e in entries]):
        sides.append(rows := joined(packed))
        rows["user"] = np.repeat(range(len(packed)), [len(p) // ROW.itemsize for p in packed])
    wanted = Change(kind, [entry.owner for entry in entries], *sides)
    done, _ = apply_change(write, wanted, since=0)
    described.remove_if_bare(write, "users", [e.owner for e in entries if e.removed is None])
    return count_changed(done), count_changed(wanted)


def _reverse_edits(write: Write, kind: Kind, entries: Sequence[Any]) -> tuple[int, int]:
    blank = described.blank(kind)
    edits = [
        Edit(e.owner, after, orjson.loads(e.removed)[1] if e.removed else blank)
        for e in entries
        if (after := blank | orjson.loads(e.added)) != blank or e.removed
    ]
    done = described.apply_edits(write, kind, edits)
    described.remove_if_bare(write, kind, [e.owner for e in entries if e.removed is None])
    return len(done), len(edits)


def _restore_scale(
    write: Write, now: Scale, before: list[Any] | None, after: list[Any]
) -> list[str]:
    if now != Scale(*after):
        return [f"The scale has been set since, and stays {now}."]
    try:
        set_scale(write, Scale(*before) if before else ASSUMED_SCALE)
    except Conflict:
        return [f"The scale stays {now}, since ratings that came later need it."]
    if not before:
        write.connection.execute(update(tables.state).values(scale_low=None, scale_high=None))
    return [f"The scale is {Scale(*before) if before else 'not set'} again."]
