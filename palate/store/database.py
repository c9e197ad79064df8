"""Transactions, and the few things that SQLite and Postgres spell differently."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Table,
    exc,
    literal_column,
    select,
    text,
    update,
)

from palate.errors import Unavailable
from palate.scale import Scale
from palate.settings import Settings
from palate.store import tables
from palate.store.engines import make_engines, store_url

_state = tables.state.c
_NEXT_REVISION = (
    update(tables.state)
    .values(revision=_state.revision + 1)
    .returning(_state.revision, _state.scale_low, _state.scale_high, _state.liked_above)
)
_LOCK = update(tables.state).values(revision=_state.revision)


def stored_scale(row: Any) -> Scale | None:
    return None if row.scale_low is None else Scale(row.scale_low, row.scale_high, row.liked_above)


def as_json(values: Iterable[Any]) -> str:
    """The parameter for `Database.each`."""
    return orjson.dumps(list(values)).decode()


class Database:
    def __init__(self, settings: Settings) -> None:
        url = store_url(settings)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.lease_seconds = settings.lease_seconds
        self.reader, self._snapshots, self._writer = make_engines(url)
        driver = self.reader.dialect.loaded_dbapi
        self.faults: tuple[type[Exception], ...] = (
            exc.OperationalError,
            exc.InterfaceError,
            exc.InternalError,
            exc.TimeoutError,
            sqlite3.OperationalError if self.is_sqlite else driver.OperationalError,
        )

    def close(self) -> None:
        self.reader.dispose()
        self._writer.dispose()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Report a database that is down, full or locked as `Unavailable`."""
        try:
            yield
        except self.faults as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            raise Unavailable(
                f"The database is unavailable: {cause}. "
                "Check that it is running and that its disk has room, then try again."
            ) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self.guarded(), self.reader.connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Several reads that all see the same moment."""
        with self.guarded(), self._snapshots.begin() as connection:
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.guarded(), self._writer.begin() as connection:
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
            row = connection.execute(_NEXT_REVISION).one()
            yield Write(self, connection, row.revision, stored_scale(row))

    def erase_log(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the bytes of deleted rows."""
        if self.is_sqlite:
            # The writer's short time-out: behind a long read, leave it to the next checkpoint.
            with self.guarded(), closing(self._writer.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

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

    def joined(self, column: str) -> str:
        """SQL that aggregates numbers into comma-separated text, far quicker to read than rows."""
        if self.is_sqlite:
            return f"group_concat({column})"
        return f"array_to_string(array_agg({column}), ',')"


@dataclass(frozen=True)
class Write:
    """An open write transaction. `scale` is None until one has been set."""

    db: Database
    connection: Connection
    revision: int
    scale: Scale | None

    def run(self, sql: str, **parameters: Any) -> Sequence[Any]:
        result = self.connection.execute(text(sql), parameters)
        return result.all() if result.returns_rows else []

    def bulk_insert(self, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Insert whole rows by the database's own bulk load. JSON columns take text."""
        if not rows:
            return
        cursor: Any = self.connection.connection.cursor()
        if self.db.is_sqlite:
            marks = ",".join("?" * len(table.columns))
            cursor.executemany(f"INSERT INTO {table.name} VALUES ({marks})", rows)
        else:
            with cursor.copy(f"COPY {table.name} FROM STDIN") as copy:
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

    def keys_of(self, table: Table, ids: Iterable[str]) -> dict[str, int]:
        """The keys of those ids that are stored."""
        # A subquery for each id keeps Postgres on the index whatever its statistics say.
        found = self.run(
            f"SELECT value, (SELECT key FROM {table.name} WHERE {table.name}.id = wanted.value) "
            f"FROM {self.db.each('ids')} AS wanted",
            ids=as_json(ids),
        )
        return {name: key for name, key in found if key is not None}

    def rows_of(self, table: Table, ids: Iterable[str]) -> Sequence[Any]:
        """The rows of those ids that are stored."""
        query = select(table).where(text(self.db.among("key", "keys")))
        keys = as_json(self.keys_of(table, ids).values())
        return self.connection.execute(query, {"keys": keys}).all()

    def new_keys(self, table: Table, ids: Sequence[str]) -> dict[str, int]:
        """Unused keys for ids that are about to be inserted."""
        if not ids:
            return {}
        first = self.run(f"SELECT coalesce(max(key), 0) + 1 FROM {table.name}")[0][0]
        return dict(zip(ids, range(first, first + len(ids)), strict=True))
