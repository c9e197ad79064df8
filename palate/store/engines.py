"""What the connections to SQLite and to Postgres have in common."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import orjson
from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from palate.errors import InvalidInput, PalateError

LOCK_WAIT_SECONDS = 20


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


def make_engine(url: URL, **options: Any) -> Engine:
    return create_engine(
        url,
        json_serializer=lambda value: orjson.dumps(value).decode(),
        json_deserializer=orjson.loads,
        hide_parameters=True,
        pool_timeout=LOCK_WAIT_SECONDS,
        **options,
    )


class Engines(ABC):
    reader: Engine
    """For single statements."""
    snapshots: Engine
    writer: Engine
    faults: tuple[type[Exception], ...]
    """What the driver raises when the database is down, full or locked."""
    encoding = "UTF8"

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Connection, Any]] = {}

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def explain(self, error: BaseException) -> PalateError | None:
        """The cause and cure of one of the driver's errors, if a user can act on it."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """See that the bytes of deleted rows do not linger where we can reach them."""

    def fetch(self, sql: str, parameters: Mapping[str, Any]) -> Sequence[Any]:
        """Run on the driver's own cursor, which this thread keeps."""
        thread = threading.get_ident()
        if thread not in self._kept:
            connection = self.reader.connect()
            connection.detach()
            self._kept[thread] = connection, connection.connection.cursor()
        try:
            return self._execute(self._kept[thread][1], sql, parameters)
        except self.faults:
            self._kept.pop(thread)[0].invalidate()
            raise

    def _execute(self, cursor: Any, sql: str, parameters: Mapping[str, Any]) -> Sequence[Any]:
        rows: Sequence[Any] = cursor.execute(sql, parameters).fetchall()
        return rows

    def close(self) -> None:
        while self._kept:
            connection, cursor = self._kept.popitem()[1]
            cursor.close()
            connection.close()
        self.reader.dispose()
        self.writer.dispose()
