"""Connections to an SQLite file."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress

from filelock import FileLock
from sqlalchemy import URL, Connection, event

from palate.errors import PalateError, Unavailable
from palate.store.engines import LOCK_WAIT_SECONDS, Engines, make_engine

_OLDEST = (3, 30)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SECONDS_BETWEEN_ERASURES = 0.5


class Sqlite(Engines):
    faults = (sqlite3.OperationalError,)

    def __init__(self, url: URL) -> None:
        super().__init__()
        if sqlite3.sqlite_version_info < _OLDEST:
            raise Unavailable(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Palate needs 3.30 or later. "
                "Use a newer Python, or set PALATE_DATABASE_URL to a Postgres."
            )
        self._path = url.database
        self.reader = make_engine(url, connect_args={"isolation_level": None}, max_overflow=-1)
        self.writer = make_engine(url, connect_args={"isolation_level": None, "timeout": 0.005})
        for engine in (self.reader, self.writer):
            event.listen(engine, "connect", _configure)
        self.snapshots = self.reader.execution_options()
        event.listen(self.snapshots, "begin", lambda begun: begun.exec_driver_sql("BEGIN"))
        event.listen(self.writer, "begin", _take_write_lock)
        self._lock = FileLock(f"{self._path}.lock", LOCK_WAIT_SECONDS)
        self._closing = threading.Event()
        self._eraser: threading.Thread | None = None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._turn(), self.writer.begin() as connection:
            yield connection

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A commit may start a checkpoint after it has let go of SQLite's own lock. Before 3.51.3,
        a write that races a checkpoint can be lost (the "WAL-reset bug"), so ours covers both."""
        try:
            held = self._lock.acquire(poll_interval=0.001)
        except TimeoutError:
            raise sqlite3.OperationalError("database is locked") from None
        except OSError as error:
            raise sqlite3.OperationalError(f"{self._path}.lock: {error.strerror}") from None
        with held:
            yield

    def explain(self, error: BaseException) -> PalateError | None:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED:
            return None
        return Unavailable(
            f"{self._path} is damaged: {error}. Move it aside, with its -wal and -shm files, and "
            "run `palate restore FILE`."
        )

    def erase_deleted(self) -> None:
        """The write-ahead log holds them until it is emptied, which waits for long reads."""
        if not self._empty_log():
            self._eraser = threading.Thread(target=self._keep_erasing, name="palate-erase")
            self._eraser.daemon = True
            self._eraser.start()

    def _keep_erasing(self) -> None:
        while not self._closing.wait(_SECONDS_BETWEEN_ERASURES):
            if self._eraser is not threading.current_thread() or self._empty_log():
                return

    def _empty_log(self) -> bool:
        with (
            suppress(sqlite3.Error),
            self._turn(),
            closing(self.writer.raw_connection()) as connection,
        ):
            (cursor := connection.cursor()).execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchall()[0][0]
        return False

    def close(self) -> None:
        self._closing.set()
        if self._eraser:
            self._eraser.join()
        super().close()


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    _while_busy(
        lambda: connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864;"
        )
    )


def _take_write_lock(connection: Connection) -> None:
    _while_busy(lambda: connection.connection.cursor().execute("BEGIN IMMEDIATE"))


def _while_busy(attempt: Callable[[], object]) -> None:
    # The writer's own time-out is short, so that a checkpoint never waits behind a long read.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            attempt()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)
