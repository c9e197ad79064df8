"""Carry out a plan, and keep a journal of what it did."""

import time
from dataclasses import astuple, replace
from itertools import pairwise

import numpy as np
import orjson

from palate.contract.admin import Kind
from palate.errors import Conflict
from palate.kernels.arrays import Records
from palate.progress import Progress
from palate.scale import Scale
from palate.store import items, tables
from palate.store.database import Database, Write, as_json
from palate.store.events import ensure_types
from palate.store.imports import activity, described, log
from palate.store.imports.activity import NO_ROWS, Change, apply_change, read_rows, renumbered
from palate.store.imports.described import Edit
from palate.store.imports.indexes import put_off_indexes, restore_indexes
from palate.store.imports.planning import Plan, Step
from palate.store.state import StoreReplaced, set_scale

PAUSE_FOR_OTHER_WRITERS = 0.005


def apply_plan(
    db: Database, plan: Plan, number: int, scale: Scale | None, progress: Progress
) -> None:
    for done, step in enumerate(plan.steps() if plan.size else [Step("users")] * bool(scale), 1):
        with db.write() as write:
            if write.instance != plan.state.instance:
                raise StoreReplaced
            if log.find_import(db, write.connection, number).status in ("undoing", "undone"):
                raise Conflict(f"Import {number} was undone while it ran.")
            if done == 1:
                put_off_indexes(write, plan.size)
            if scale and done == 1:
                set_scale(write, scale)
                scales = [write.scale and astuple(write.scale), astuple(scale)]
                log.mark(db, write.connection, number, scales=scales)
                write = replace(write, scale=scale)
            _Journal(write, number, plan.state.revision).take(step)
            status = "running" if done < plan.size else "done"
            log.mark(db, write.connection, number, revision=write.revision, status=status)
        progress(done / max(plan.size, 1))
        time.sleep(PAUSE_FOR_OTHER_WRITERS)
    if not (plan.size or scale):
        with db.locked() as connection:
            log.mark(db, connection, number, status="done")
    restore_indexes(db)


class _Journal:
    def __init__(self, write: Write, number: int, since: int) -> None:
        self._write, self._number, self._since = write, number, since

    def take(self, step: Step) -> None:
        if step.change:
            self._change(self._with_keys(step, step.change))
        elif step.edits and step.edits[0].after is None:
            self._remove(step)
        else:
            self._note_edits(step.kind, described.apply_edits(self._write, step.kind, step.edits))

    def _with_keys(self, step: Step, change: Change) -> Change:
        write, added = self._write, change.added
        keys = write.keys_of(tables.items, step.new_items)
        created = items.create_items(
            write, {n: items.BLANK for n in step.new_items if n not in keys}
        )
        self._note("items", [(name, None, b"{}") for name in created])
        keys |= created
        types = ensure_types(write, set(step.new_types))
        for field, names, known in (
            ("item", step.new_items, keys),
            ("kind", step.new_types, types),
        ):
            is_new = added[field] < 0
            added[field][is_new] = np.array([known[n] for n in names])[-1 - added[field][is_new]]
        if change.kind == "ratings" and write.scale and len(added):  # It may have changed since.
            write.scale.check([added["value"].min(), added["value"].max()])
        return change

    def _change(self, change: Change) -> None:
        (kind, users, *sides), created = apply_change(self._write, change, self._since)
        entries = zip(users, *(_by_user(rows, len(users)) for rows in sides), strict=True)
        self._note(kind, [(u, None if u in created else r, a) for u, r, a in entries if r or a])

    def _remove(self, step: Step) -> None:
        write, ids = self._write, [edit.id for edit in step.edits]
        rows = write.rows_of(described.TABLES[step.kind], ids)
        same = {(row.id, row.key) for row in rows if row.revision <= self._since}
        edits = [edit for edit in step.edits if (edit.id, edit.key) in same]
        keys = [edit.key for edit in edits]
        for kind in activity.KINDS:
            own = read_rows(write.db, write.connection, kind, keys, f"{step.kind[:-1]}_key")
            owners = write.run(
                f"SELECT key, id FROM palate_users WHERE {write.db.among('key', 'keys')}",
                keys=as_json(np.unique(own["user"]).tolist()),
            )
            if owners:
                own = renumbered(own, "user", {key: n for n, (key, _) in enumerate(owners)})
                self._change(Change(kind, [name for _, name in owners], own, NO_ROWS))
        described.remove(write, step.kind, keys)
        self._note_edits(step.kind, edits)

    def _note_edits(self, kind: Kind, edits: list[Edit]) -> None:
        self._note(
            kind,
            [
                (name, before and orjson.dumps([key, before]), after and orjson.dumps(after))
                for name, before, after, key in edits
            ],
        )

    def _note(self, kind: Kind, entries: list[tuple[str, object, object]]) -> None:
        revision = self._write.revision
        rows = [(self._number, kind, name, revision, old, new) for name, old, new in entries]
        self._write.bulk_insert(tables.undo, rows)


def _by_user(rows: Records, users: int) -> list[bytes]:
    rows = rows.take(rows["user"].argsort(kind="stable"))
    ends, packed = (
        (rows["user"].searchsorted(np.arange(users + 1)) * rows.itemsize).tolist(),
        rows.tobytes(),
    )
    return [packed[first:end] for first, end in pairwise(ends)]
