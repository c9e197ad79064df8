"""How connections to SQLite and Postgres are made and configured."""

import sqlite3
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from palate.errors import InvalidInput
from palate.settings import Settings

LOCK_WAIT_SECONDS = 20
_POSTGRES_DEFAULTS = {
    "application_name": "palate",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "tcp_user_timeout": "10000",
}


def parse_url(text: str) -> URL:
    """Read a database URL as people write it, `postgres://` included."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise InvalidInput(
            "The database URL must look like postgresql://user:password@host/name or sqlite:///path."
        ) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    return url


def store_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.ensure_home() / "palate.db"))
    url = parse_url(settings.database_url.get_secret_value())
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    if url.get_backend_name() != "postgresql":
        raise InvalidInput("PALATE_DATABASE_URL must name a Postgres database or an SQLite file.")
    if settings.database_password_file:
        url = url.set(password=settings.database_password_file.read_text().strip())
    return url.set(query={**_POSTGRES_DEFAULTS, **url.query})


def make_engines(url: URL) -> tuple[Engine, Engine, Engine]:
    """Engines for single statements, for reads of one snapshot, and for write transactions."""
    create = partial(
        create_engine,
        url,
        json_serializer=lambda value: orjson.dumps(value).decode(),
        json_deserializer=orjson.loads,
        hide_parameters=True,
        pool_timeout=LOCK_WAIT_SECONDS,
    )
    if url.get_backend_name() != "sqlite":
        engine = create(pool_pre_ping=True)
        event.listen(engine, "connect", _configure_postgres)
        return (
            engine.execution_options(isolation_level="AUTOCOMMIT"),
            engine.execution_options(isolation_level="REPEATABLE READ"),
            engine.execution_options(isolation_level="READ COMMITTED"),
        )
    reader = create(connect_args={"isolation_level": None}, max_overflow=-1)
    writer = create(connect_args={"isolation_level": None, "timeout": 0.005})
    for engine in (reader, writer):
        event.listen(engine, "connect", _configure_sqlite)
    snapshot = reader.execution_options()
    event.listen(snapshot, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    event.listen(writer, "begin", _take_sqlite_write_lock)
    return reader, snapshot, writer


def _configure_postgres(connection: Any, _record: object) -> None:
    # The last setting frees the write lock from a client that froze while holding it.
    connection.execute(
        f"SET synchronous_commit = on; SET jit = off; SET lock_timeout = '{LOCK_WAIT_SECONDS}s';"
        f"SET idle_in_transaction_session_timeout = '{4 * LOCK_WAIT_SECONDS}s'"
    )
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # SQLite's own lower() knows only ASCII.
    connection.create_function("casefold", 1, lambda text: text and text.casefold())
    _while_busy(
        lambda: connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864;"
        )
    )


def _take_sqlite_write_lock(connection: Connection) -> None:
    _while_busy(lambda: connection.connection.cursor().execute("BEGIN IMMEDIATE"))


def _while_busy(attempt: Callable[[], object]) -> None:
    # SQLite's own wait backs off to 100 ms, and would miss the gaps between an import's commits.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            attempt()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.001)
