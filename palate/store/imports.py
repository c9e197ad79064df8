"""Marks that keep training away from an import that is only partly stored."""

from sqlalchemy import Connection, delete, insert, select

from palate.errors import Conflict
from palate.store.database import Database, Write
from palate.store.tables import imports


class ImportRunning(Conflict):
    """Worth waiting for, unlike an import that was interrupted."""


def mark_unfinished(write: Write, name: str) -> None:
    """Call in each of an import's transactions but the last: it is also the sign of life."""
    mark_finished(write, name)
    write.connection.execute(insert(imports).values(name=name, heartbeat=write.db.now))


def mark_finished(write: Write, name: str) -> None:
    write.connection.execute(delete(imports).where(imports.c.name == name))


def unfinished_imports(db: Database, connection: Connection) -> dict[str, bool]:
    """Whether each unfinished import is still running."""
    running = imports.c.heartbeat > db.now - db.lease_seconds
    return {
        name: bool(alive) for name, alive in connection.execute(select(imports.c.name, running))
    }


def require_whole_imports(db: Database, connection: Connection) -> None:
    for name, running in unfinished_imports(db, connection).items():
        if running:
            raise ImportRunning(f"Waiting for the import of {name}")
        raise Conflict(
            f"The import of {name} was interrupted. Run it again to complete it, or keep the "
            "part that was stored with `palate settings --accept-partial-imports`."
        )


def accept_partial_imports(db: Database) -> None:
    with db.write() as write:
        write.connection.execute(delete(imports))
