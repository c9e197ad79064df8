"""Connections to Postgres, directly or through a pooler."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import psycopg
from psycopg import errors, pq, sql
from sqlalchemy import URL, Connection, event

from palate.errors import InvalidInput, PalateError, Unavailable
from palate.store.engines import LOCK_WAIT_SECONDS, Engines, make_engine

_DEFAULTS = {
    "application_name": "palate",
    "connect_timeout": "3",
    "keepalives_idle": "10",
    "tcp_user_timeout": "10000",
}
_SETTINGS = [
    "synchronous_commit = on",
    "jit = off",
    f"lock_timeout = '{LOCK_WAIT_SECONDS}s'",
    # This frees the write lock from a client that froze while holding it.
    f"idle_in_transaction_session_timeout = '{4 * LOCK_WAIT_SECONDS}s'",
]
# What Prisma and hosted databases put in their URLs, and libpq does not know.
_NOT_FOR_LIBPQ = ["schema", "pgbouncer", "connection_limit", "pool_timeout", "supa"]


def for_libpq(url: URL) -> URL:
    url = url.difference_update_query(_NOT_FOR_LIBPQ)
    known = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    if unknown := url.query.keys() - known:
        raise InvalidInput(f"Postgres knows no option {min(unknown)!r}. Take it out of the URL.")
    return url.set(query={**_DEFAULTS, **url.query, "client_encoding": "utf8"})


def search_path(schema: object) -> str:
    return f"search_path = {sql.Identifier(str(schema)).as_string()}"


class Postgres(Engines):
    """A pooler may give each transaction another session, and share ours with other programs.
    So behind one, settings last for a transaction, and no statement is prepared."""

    faults = (psycopg.OperationalError, psycopg.InterfaceError, psycopg.InternalError)

    def __init__(self, url: URL) -> None:
        super().__init__()
        self.schema = url.query.get("schema")
        self._settings = [*_SETTINGS, *([search_path(self.schema)] if self.schema else [])]
        self._is_pooled = url.query.get("pgbouncer") == "true"
        engine = make_engine(for_libpq(url), pool_pre_ping=True)
        event.listen(engine, "connect", self._configure, insert=True)
        self._alone = engine.execution_options(isolation_level="AUTOCOMMIT")
        self.snapshots = engine.execution_options(isolation_level="REPEATABLE READ")
        self.writer = engine.execution_options(isolation_level="READ COMMITTED")
        self.reader = self.writer  # Until a connection has shown that there is no pooler.
        for each in (self.snapshots, self.writer):
            event.listen(each, "begin", lambda begun: self._set_locally(begun.connection.cursor()))

    def _configure(self, connection: psycopg.Connection[Any], _record: object) -> None:
        self.encoding = connection.info.parameter_status("server_encoding") or self.encoding
        # A pooler introduces itself with a process id of its own making.
        [(process,)] = connection.execute("SELECT pg_backend_pid()")
        self._is_pooled |= process != connection.info.backend_pid
        if self._is_pooled:
            connection.prepare_threshold = None
        else:
            connection.execute(";".join(f"SET {each}" for each in self._settings))
        connection.commit()
        self.reader = self.writer if self._is_pooled else self._alone

    def _set_locally(self, cursor: Any) -> None:
        if self._is_pooled:
            cursor.execute(";".join(f"SET LOCAL {each}" for each in self._settings))

    def _execute(self, cursor: Any, sql: str, parameters: Mapping[str, Any]) -> Sequence[Any]:
        if cursor.connection.autocommit:
            return super()._execute(cursor, sql, parameters)
        with cursor.connection.transaction():
            self._set_locally(cursor)
            return super()._execute(cursor, sql, parameters)

    def transaction(self) -> AbstractContextManager[Connection]:
        return self.writer.begin()

    def explain(self, error: BaseException) -> PalateError | None:
        cause = str(error).partition("\n")[0]
        match error:
            case errors.UntranslatableCharacter():
                return InvalidInput(
                    f"The database has the encoding {self.encoding}, which cannot hold this text. "
                    "Use one that was created with ENCODING 'UTF8'."
                )
            case errors.InsufficientPrivilege() | errors.InvalidSchemaName():
                return Unavailable(
                    f"Postgres refused: {cause}. Palate's role must own its tables, and have "
                    "USAGE and CREATE on their schema. GRANT those, or name a schema that it owns "
                    "with ?schema=NAME in the URL."
                )
            case errors.ReadOnlySqlTransaction():
                return Unavailable(f"The database is read-only: {cause}. Connect to the primary.")
        return None

    def erase_deleted(self) -> None:
        """That is the server's own business: it takes a VACUUM."""
