"""Transactions, and the few things that SQLite and Postgres spell differently."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, compress
from typing import Any

import orjson
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Table,
    exc,
    func,
    literal_column,
    select,
    text,
    update,
)

from palate.errors import PalateError, Unavailable
from palate.scale import Scale
from palate.store import tables
from palate.store.engines import Engines
from palate.store.sqlite import Sqlite

_state = tables.state.c
_LOCK = update(tables.state).values(revision=_state.revision)
_OUTAGES = exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError


class DatabaseAway(Unavailable):
    """It is down, full or locked, so the same work may succeed later."""


def stored_scale(row: Any) -> Scale | None:
    return None if row.scale_low is None else Scale(row.scale_low, row.scale_high, row.liked_above)


def as_json(values: Iterable[Any]) -> str:
    """The parameter for `Database.each`."""
    return orjson.dumps(list(values)).decode()


def _engines(url: URL) -> Engines:
    if url.get_backend_name() == "sqlite":
        return Sqlite(url)
    from palate.store.postgres import Postgres  # Its driver takes a while to import.

    return Postgres(url)


class Database:
    def __init__(self, url: URL, lease_seconds: float = 0) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.lease_seconds = lease_seconds
        self.engines = _engines(url)
        self._compiled = lru_cache(500)(lambda sql: str(text(sql).compile(self.engines.reader)))

    def close(self) -> None:
        self.engines.close()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn the failures that a user can act on into errors that say how."""
        try:
            yield
        except PalateError:
            raise
        except Exception as error:
            cause = getattr(error, "orig", error)
            if explained := self.engines.explain(cause):
                raise explained from error
            if not isinstance(error, _OUTAGES + self.engines.faults):
                raise
            raise DatabaseAway(
                f"The database is unavailable: {str(cause).strip().splitlines()[0]}. "
                "Check that it is running and that its disk has room, then try again."
            ) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.guarded(), self.engines.reader.connect() as connection:
            yield connection

    def for_fetch(self, sql: str) -> str:
        """With :names as the driver spells them."""
        return sql if self.is_sqlite else self._compiled(sql)

    def fetch(self, sql: str, parameters: Mapping[str, Any]) -> Sequence[Any]:
        """For the hottest queries, where SQLAlchemy's bookkeeping would cost more than the work."""
        try:
            return self.engines.fetch(sql, parameters)
        except Exception:
            # The kept connection may date from before a restart of the database.
            with self.guarded():
                return self.engines.fetch(sql, parameters)

    @contextmanager
    def snapshot(self, patient: bool = False) -> Iterator[Connection]:
        """Several reads that all see the same moment. A patient one may lie idle between them."""
        with self.guarded(), self.engines.snapshots.begin() as connection:
            if patient and not self.is_sqlite:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.guarded(), self.engines.transaction() as connection:
            yield connection

    @contextmanager
    def locked(self) -> Iterator[Connection]:
        """Hold the write lock without marking the data as changed: for jobs and versions."""
        with self.transaction() as connection:
            connection.execute(_LOCK)
            yield connection

    @contextmanager
    def write(self) -> Iterator["Write"]:
        """Change the data. Updating the state row first makes Postgres take turns as SQLite does.

        So revisions rise in commit order, writers cannot deadlock, and what a writer has read
        stays true until it commits. Throughput comes from putting many changes in one turn.
        """
        with self.transaction() as connection:
            run = Reading(self, connection).run
            run("UPDATE palate_state SET revision = revision + 1")
            [(instance, revision, live, *scale)] = run(
                "SELECT instance, revision, live_version, scale_low, scale_high, liked_above "
                "FROM palate_state"
            )
            stored = None if scale[0] is None else Scale(*scale)
            yield Write(self, connection, instance, revision, stored, bool(live))

    def require_storable(self, blocks: Iterable[Any]) -> None:
        """Refuse text that the database's encoding cannot hold."""
        if self.engines.encoding not in ("UTF8", "SQL_ASCII"):
            with self.read() as connection:
                for block in blocks:
                    connection.execute(select(func.length(as_json(block))))

    @property
    def now(self) -> ColumnElement[float]:
        """Epoch seconds by the database's clock, so that machines need not agree on the time."""
        if self.is_sqlite:
            return literal_column("((julianday('now') - 2440587.5) * 86400)", Double)
        return literal_column("date_part('epoch', clock_timestamp())", Double)

    def each(self, parameter: str) -> str:
        """SQL for a table with a `value` for each element of a JSON array, of any length."""
        if self.is_sqlite:
            return f"json_each(:{parameter})"
        return f"json_array_elements_text(CAST(CAST(:{parameter} AS text) AS json))"

    def among(self, column: str, parameter: str) -> str:
        """SQL that looks `column` up by index for each whole number in a JSON array."""
        wanted = f"SELECT CAST(value AS integer) FROM {self.each(parameter)}"
        return f"{column} IN ({wanted})" if self.is_sqlite else f"{column} = ANY(ARRAY({wanted}))"

    def position(self, part: bytes, whole: ColumnElement[bytes]) -> ColumnElement[int]:
        """From 1, or 0 if it is not there."""
        return (func.instr if self.is_sqlite else func.pg_catalog.position)(whole, part)

    def joined(self, column: str) -> str:
        """SQL that aggregates numbers into comma-separated text, far quicker to read than rows."""
        if self.is_sqlite:
            return f"group_concat({column})"
        return f"array_to_string(array_agg({column}), ',')"


@dataclass(frozen=True)
class Reading:
    """An open transaction."""

    db: Database
    connection: Connection

    def run(self, sql: str, **parameters: Any) -> Sequence[Any]:
        """On the driver's own cursor: a small write is a dozen of these, and little else."""
        cursor: Any = self.connection.connection.cursor()
        cursor.execute(self.db.for_fetch(sql), parameters)
        return cursor.fetchall() if cursor.description else []

    def keys_of(self, table: Table, ids: Iterable[str]) -> dict[str, int]:
        """The keys of those ids that are stored."""
        # A subquery for each id keeps Postgres on the index whatever its statistics say.
        key = f"SELECT key FROM {table.name} WHERE {table.name}.id = wanted.value"
        joined, names = self.db.joined(f"coalesce(({key}), 0)"), list(ids)
        found = self.run(
            f"SELECT {joined} FROM {self.db.each('ids')} AS wanted", ids=as_json(names)
        )
        keys = orjson.loads(f"[{found[0][0] or ''}]")
        return dict(compress(zip(names, keys, strict=True), keys))

    def rows_of(self, table: Table, ids: Iterable[str]) -> Sequence[Any]:
        """The rows of those ids that are stored."""
        query = select(table).where(text(self.db.among("key", "keys")))
        keys = as_json(self.keys_of(table, ids).values())
        return self.connection.execute(query, {"keys": keys}).all()


@dataclass(frozen=True)
class Write(Reading):
    """An open write transaction. `scale` is None until one has been set."""

    instance: str
    revision: int
    scale: Scale | None
    has_model: bool

    def bulk_insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Insert whole rows by the database's own bulk load. JSON columns take text."""
        if not rows:
            return
        cursor: Any = self.connection.connection.cursor()
        target = f"{table.name} ({', '.join(table.columns.keys())})"
        if self.db.is_sqlite:
            # Many rows to a statement, within the 999 parameters of an old SQLite.
            marks, size = f"({','.join('?' * len(table.columns))})", 999 // len(table.columns)
            whole = len(rows) - len(rows) % size
            packs = (list(chain(*rows[at : at + size])) for at in range(0, whole, size))
            if whole:
                cursor.executemany(f"INSERT INTO {target} VALUES {','.join([marks] * size)}", packs)
            cursor.executemany(f"INSERT INTO {target} VALUES {marks}", rows[whole:])
        else:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def try_bulk_insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> bool:
        """Insert all the rows, or none if any key is taken."""
        self.run("SAVEPOINT bulk")
        try:
            self.bulk_insert(table, rows)
        except self.connection.dialect.loaded_dbapi.IntegrityError:
            self.run("ROLLBACK TO SAVEPOINT bulk")
            return False
        return True

    def bulk_delete(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """By their keys, which are whole numbers and come first."""
        if not rows:
            return
        names, cursor = table.primary_key.columns.keys(), self.connection.connection.cursor()
        if self.db.is_sqlite:
            same = " AND ".join(f"{name} = ?" for name in names)
            keys = [row[: len(names)] for row in rows]
            cursor.executemany(f"DELETE FROM {table.name} WHERE {same}", keys)
            return
        # By way of the rows' places, which keeps Postgres on the index whatever its statistics say.
        same = " AND ".join(f"{name} = gone.{name}" for name in names)
        given = f"unnest({', '.join(['%s::bigint[]'] * len(names))}) AS gone ({', '.join(names)})"
        places = f"SELECT (SELECT ctid FROM {table.name} WHERE {same}) FROM {given}"
        columns = [list(column) for column in zip(*rows, strict=True)][: len(names)]
        cursor.execute(f"DELETE FROM {table.name} WHERE ctid = ANY(ARRAY({places}))", columns)

    def new_keys(self, table: Table, ids: Sequence[str]) -> dict[str, int]:
        """Unused keys for ids that are about to be inserted."""
        if not ids:
            return {}
        first = self.run(f"SELECT coalesce(max(key), 0) + 1 FROM {table.name}")[0][0]
        return dict(zip(ids, range(first, first + len(ids)), strict=True))
