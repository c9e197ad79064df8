"""Compare staged rows with a snapshot, and keep the differences on disk."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select, text

from palate.contract.admin import ImportedFile, Kind
from palate.kernels.arrays import Records
from palate.progress import Progress
from palate.store import tables
from palate.store.database import Database, Reading, as_json
from palate.store.events import require_few_types
from palate.store.imports import activity
from palate.store.imports.activity import NO_ROWS, Change, read_rows, renumbered
from palate.store.imports.described import TABLES, Edit, edited, fields_of
from palate.store.imports.staging import Ids, Rows
from palate.store.names import read_names, require_few_attributes
from palate.store.state import read_state

_DESCRIBED_AT_A_TIME = 4_000
_REMOVED_AT_A_TIME = 200


class Step(NamedTuple):
    """One transaction. Rows name items and types that are not yet stored by -1 - their place."""

    kind: Kind
    edits: Sequence[Edit] = ()
    change: Change | None = None
    new_items: Sequence[str] = ()
    new_types: Sequence[str] = ()


class Plan:
    def __init__(self, db: Database, connection: Connection, mirror: bool) -> None:
        self._db, self._connection, self._mirror = db, connection, mirror
        self._reading = Reading(db, connection)
        self.state, self._names = read_state(connection), read_names(connection)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - see `close`
        self.size = 0
        self.losses: dict[Kind, int] = {}
        """How many of each kind would go, those that go with their user or item included."""

    def steps(self) -> Iterator[Step]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self.size))

    def close(self) -> None:
        self._file.close()

    def count(self, kind: Kind, most: int | None = None) -> int:
        table = tables.metadata.tables[f"palate_{kind}"]
        rows = select(table).where(*[table.c.id.is_not(None)] if kind in TABLES else []).limit(most)
        return self._connection.execute(
            select(func.count()).select_from(rows.subquery())
        ).scalar_one()

    def is_stored(self, kind: Kind, name: str) -> bool:
        return bool(self._reading.keys_of(TABLES[kind], [name]))

    def add_described(self, report: ImportedFile, ids: Ids, progress: Progress) -> None:
        kind, described = report.kind, ids.descriptions()
        is_kept = self._no_keys(kind)
        while some := dict(islice(described, _DESCRIBED_AT_A_TIME)):
            stored, edits = {row.id: row for row in self._reading.rows_of(TABLES[kind], some)}, []
            is_kept[[row.key for row in stored.values()]] = True
            for name, rows in some.items():
                before = fields_of(kind, stored[name]) if name in stored else None
                if (after := edited(kind, name, before, rows, self._mirror)) != before:
                    edits.append(Edit(name, before, after))
            if kind == "items":
                used = {name for edit in edits for name in (edit.after or {})["attributes"]}
                self._names.attributes.update(map(str.casefold, used))
                require_few_attributes(self._names.attributes)
            new = sum(edit.before is None for edit in edits)
            report.new, report.changed = report.new + new, report.changed + len(edits) - new
            report.unchanged += len(some) - len(edits)
            if edits:
                self._add(Step(kind, edits), edits)
            progress((report.new + report.changed + report.unchanged) / ids.count)
        report.superseded = (
            report.rows - report.skipped - report.new - report.changed - report.unchanged
        )
        for others in self._others(kind, is_kept):
            keys = [row.key for row in others]
            self._add(
                Step(kind, [Edit(row.id, fields_of(kind, row), None, row.key) for row in others])
            )
            report.removed += len(others)
            self._lose(kind, len(others))
            for each in activity.KINDS:
                own = self._db.among(f"{kind[:-1]}_key", "keys")
                query = f"SELECT count(*) FROM palate_{each} WHERE {own}"
                self._lose(each, self._reading.run(query, keys=as_json(keys))[0][0])

    def add_activity(
        self,
        report: ImportedFile,
        staged: Rows,
        ids: tuple[Ids, Ids, Ids],
        mirrored_type: str | None,
        progress: Progress,
    ) -> None:
        """`ids` are those of the users, items and types. A mirror may keep to one type."""
        kind, (users, items, types) = report.kind, ids
        type_names = types.names(range(types.count)) if kind == "events" else []
        require_few_types(self._names.types.values(), type_names)
        known = {name.casefold(): key for key, name in self._names.types.items()}
        spelled = [name.casefold() for name in type_names]
        type_keys = np.array([known.get(name, -1 - spelled.index(name)) for name in spelled] or [0])
        item_keys, is_kept, done = np.zeros(items.count, np.int32), self._no_keys("users"), 0

        def compare(names: list[str], keys: dict[str, int], given: Records) -> None:
            places = {keys[name]: place for place, name in enumerate(names) if name in keys}
            stored = read_rows(
                self._db, self._connection, kind, places, between=None if self._mirror else given
            )
            if mirrored_type and self._mirror:
                stored = stored[stored["kind"] == known.get(mirrored_type.casefold())]
            stored = renumbered(stored, "user", places)
            removed, added = activity.compare(kind, stored, given, self._mirror, report)
            if len(removed) or len(added):
                codes = np.unique(-1 - added["item"][added["item"] < 0])
                added["item"] = np.where(
                    added["item"] < 0, -1 - codes.searchsorted(-1 - added["item"]), added["item"]
                )
                change, new_items = Change(kind, names, removed, added), items.names(codes.tolist())
                self._add(
                    Step(kind, (), change, new_items, type_names), [names, new_items, type_names]
                )

        for given in staged.groups():
            codes, given["user"] = np.unique(given["user"], return_inverse=True)
            names = users.names(codes.tolist())
            keys = self._reading.keys_of(tables.users, names) if len(is_kept) > 1 else {}
            is_kept[list(keys.values())] = True
            unknown = np.unique(given["item"][item_keys[given["item"]] == 0]).tolist()
            found = self._reading.keys_of(tables.items, named := items.names(unknown))
            item_keys[unknown] = [found.get(n, -1 - c) for c, n in zip(unknown, named, strict=True)]
            given["item"], given["kind"] = item_keys[given["item"]], type_keys[given["kind"]]
            compare(names, keys, given)
            progress((done := done + len(given)) / staged.count)
        for others in self._others("users", is_kept):
            compare([row.id for row in others], {row.id: row.key for row in others}, NO_ROWS)
        self._lose(kind, report.removed)

    def _add(self, step: Step, texts: Sequence[Any] = ()) -> None:
        self._db.require_storable([[list(each) for each in texts]])
        pickle.dump(step, self._file, pickle.HIGHEST_PROTOCOL)
        self.size += 1

    def _lose(self, kind: Kind, count: int) -> None:
        if count:
            self.losses[kind] = self.losses.get(kind, 0) + count

    def _no_keys(self, kind: Kind) -> np.ndarray:
        last = self._connection.scalar(select(func.max(TABLES[kind].c.key)))
        return np.zeros((last or 0) + 1, bool)

    def _others(self, kind: Kind, is_kept: np.ndarray) -> Iterator[Sequence[Any]]:
        """For a mirror, the rows of those that the source lacks, a few at a time."""
        table, keys = TABLES[kind], np.flatnonzero(~is_kept) if self._mirror else np.empty(0)
        query = select(table).where(text(self._db.among("key", "keys")), table.c.id.is_not(None))
        for first in range(0, len(keys), _REMOVED_AT_A_TIME):
            some = as_json(keys[first : first + _REMOVED_AT_A_TIME].tolist())
            if rows := self._connection.execute(query, {"keys": some}).all():
                yield rows
