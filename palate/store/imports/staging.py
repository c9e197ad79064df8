"""An import's rows, held on disk so that its memory does not grow with them."""

import marshal
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from palate.kernels.arrays import Records

ROW = np.dtype(
    [("user", "<i4"), ("item", "<i4"), ("kind", "<i4"), ("time", "<f8"), ("value", "<f8")]
)
"""A rating, or an event with its time in microseconds. A missing time or value is UNDATED."""
ROWS_AT_A_TIME = 50_000
_ROWS_IN_A_RUN = 250_000
_IDS_IN_MEMORY = 100_000


class Ids(dict[str, int]):
    """Numbers ids from 0, in the order that they come. Only the latest stay in memory."""

    def __init__(self) -> None:
        self._disk = sqlite3.connect("")
        self._disk.execute("CREATE TABLE ids (code INTEGER PRIMARY KEY, id)")
        self._disk.execute("CREATE TABLE fields (code, rank, given)")
        self._unsaved: list[tuple[int, str]] = []
        self._has_forgotten, self.count = False, 0

    def __missing__(self, name: str) -> int:
        if len(self) >= _IDS_IN_MEMORY:
            self._save()
            self._disk.execute("CREATE INDEX IF NOT EXISTS by_id ON ids (id)")
            self._has_forgotten = True
            self.clear()
        query = "SELECT code FROM ids WHERE id = ?"
        if not (found := self._has_forgotten and self._disk.execute(query, [name]).fetchone()):
            self._unsaved.append(found := (self.count, name))
            self.count += 1
        self[name] = code = int(found[0])
        return code

    def _save(self) -> None:
        self._disk.executemany("INSERT INTO ids VALUES (?, ?)", self._unsaved)
        self._unsaved = []

    def names(self, codes: Iterable[int]) -> list[str]:
        self._save()
        query = "SELECT json_group_array((SELECT id FROM ids WHERE code = value)) FROM json_each(?)"
        return list(orjson.loads(self._disk.execute(query, [str(list(codes))]).fetchone()[0]))

    def describe(self, rows: Iterable[tuple[int, bool, Mapping[str, Any]]]) -> None:
        """Keep (code, rank, fields)."""
        packed = ((code, rank, marshal.dumps(dict(given))) for code, rank, given in rows)
        self._disk.executemany("INSERT INTO fields VALUES (?, ?, ?)", packed)

    def descriptions(self) -> Iterator[tuple[str, list[dict[str, Any]]]]:
        """Each id's, by rank and then as they came."""
        self._save()
        rows = self._disk.execute(
            "SELECT id, given FROM fields JOIN ids USING (code) ORDER BY code, rank, fields.rowid"
        )
        for name, own in groupby(rows, itemgetter(0)):
            yield name, [marshal.loads(given) for _, given in own]

    def close(self) -> None:
        self._disk.close()


class Rows:
    """ROWs that come in any order, and leave user by user."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - see `close`
        self._pending: list[Records] = []
        self._runs: list[int] = []
        self._by_user = np.zeros(0, np.int64)
        self.count = self._written = 0

    def add(self, rows: Records) -> None:
        self._pending.append(rows)
        self.count += len(rows)
        if self.count - self._written >= _ROWS_IN_A_RUN:
            self._write_run()

    def _write_run(self) -> None:
        rows = joined(self._pending)
        self._file.write(rows.take(rows["user"].argsort(kind="stable")).data)
        counts = np.bincount(rows["user"], minlength=len(self._by_user))
        counts[: len(self._by_user)] += self._by_user
        self._runs.append(self._written)
        self._pending, self._by_user, self._written = [], counts, self.count

    def groups(self) -> Iterator[Records]:
        """All the rows of a few users, each user's in the order that they came."""
        self._write_run()
        before = (np.cumsum(self._by_user) - self._by_user) // ROWS_AT_A_TIME
        edges = np.append(np.flatnonzero(np.diff(before, prepend=-1)), len(before))
        places = [
            first + self._read(first, end)["user"].searchsorted(edges)
            for first, end in zip(self._runs, [*self._runs[1:], self.count], strict=True)
        ]
        for group in range(len(edges) - 1):
            if len(rows := joined(self._read(*run[group : group + 2]) for run in places)):
                yield rows

    def _read(self, first: int, end: int) -> Records:
        self._file.seek(int(first) * ROW.itemsize)
        return np.frombuffer(self._file.read(int(end - first) * ROW.itemsize), ROW)

    def close(self) -> None:
        self._file.close()


def joined(pieces: Iterable[Records | bytes]) -> Records:
    """Many times quicker than numpy's own, which copies records field by field."""
    return np.frombuffer(bytearray().join(pieces), ROW)
