"""The record of imports. An unfinished one keeps training away from half-stored data."""

from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from palate.contract.admin import Import, ImportedFile, Imports
from palate.errors import Conflict, NotFound
from palate.store.database import Database, Write
from palate.store.tables import imports, undo

KEPT_DAYS = 7
_UNFINISHED = imports.c.status.in_(["running", "undoing"])
_LISTED = 1_000


class ImportRunning(Conflict):
    """Worth waiting for, unlike an import that was interrupted."""


def begin(db: Database, name: str, fingerprint: str, files: list[ImportedFile]) -> int:
    """The same input again carries on an unfinished import. Those of 0.1.0 have only a name."""
    same = (imports.c.fingerprint == fingerprint) | (
        imports.c.fingerprint.is_(None) & (imports.c.name == name)
    )
    counts = [each.model_dump(exclude={"sample"}, mode="json") for each in files]
    with db.locked() as connection:
        number = connection.scalar(select(imports.c.id).where(same, imports.c.status == "running"))
        if number is None:
            number = connection.execute(
                select(func.coalesce(func.max(imports.c.id), 0) + 1)
            ).scalar_one()
            fields = {
                "name": name,
                "fingerprint": fingerprint,
                "files": counts,
                "heartbeat": db.now,
            }
            connection.execute(insert(imports).values(id=number, status="running", **fields))
        mark(db, connection, number)
    return int(number)


def mark(db: Database, connection: Connection, number: int, **fields: Any) -> None:
    """It is also the sign of life."""
    connection.execute(
        update(imports).where(imports.c.id == number).values(heartbeat=db.now, **fields)
    )


def find_import(db: Database, connection: Connection, number: int | None) -> Any:
    """By default, the latest that has not been undone."""
    query = select(imports, _is_alive(db).label("is_alive")).order_by(imports.c.id.desc())
    query = query.where(_UNFINISHED | ~_is_expired(db))
    query = query.where(imports.c.status != "undone" if number is None else imports.c.id == number)
    if (row := connection.execute(query.limit(1)).first()) is None:
        which = "import" if number is None else f"import {number}"
        raise NotFound(f"There is no {which} to undo. Imports are kept for {KEPT_DAYS} days.")
    return row


def list_imports(db: Database) -> Imports:
    query = select(imports, (_UNFINISHED & ~_is_alive(db)).label("is_interrupted"))
    query = query.where(_UNFINISHED | ~_is_expired(db)).order_by(imports.c.id.desc())
    with db.read() as connection:
        rows = connection.execute(query.limit(_LISTED)).all()
    return Imports(
        imports=[
            Import(
                id=row.id,
                name=row.name,
                status="interrupted" if row.is_interrupted else row.status,
                updated_at=row.heartbeat,
                files=row.files or [],
            )
            for row in rows
        ]
    )


def expire_imports(db: Database) -> None:
    """The newest keeps its row, so that no number is used twice."""
    newest = select(func.max(imports.c.id)).scalar_subquery()
    has_journal = select(undo.c.import_id).where(undo.c.import_id == imports.c.id).exists()
    old = select(imports.c.id).where(_is_expired(db), ~_UNFINISHED)
    with db.read() as connection:
        numbers = connection.scalars(old.where((imports.c.id < newest) | has_journal)).all()
    for number in numbers:
        with db.locked() as connection:
            connection.execute(delete(undo).where(undo.c.import_id == number))
            connection.execute(delete(imports).where(imports.c.id == number, imports.c.id < newest))


def erase_journal(write: Write, kinds: list[str], owner: str) -> bool:
    """Whether anything was kept of them."""
    own = undo.c.import_id.in_(select(imports.c.id)), undo.c.kind.in_(kinds), undo.c.owner == owner
    return bool(write.connection.execute(delete(undo).where(*own)).rowcount)


def _is_alive(db: Database) -> Any:
    return imports.c.heartbeat > db.now - db.lease_seconds


def _is_expired(db: Database) -> Any:
    return imports.c.heartbeat < db.now - KEPT_DAYS * 86_400


def unfinished_imports(db: Database, connection: Connection) -> list[Any]:
    query = select(imports.c.id, imports.c.name, imports.c.status, _is_alive(db).label("is_alive"))
    return list(connection.execute(query.where(_UNFINISHED)))


def last_undoing(connection: Connection) -> int:
    """Its revision, or 0."""
    query = select(func.max(imports.c.revision)).where(imports.c.status == "undone")
    return connection.scalar(query) or 0


def require_whole_imports(db: Database, connection: Connection) -> None:
    for number, name, status, is_alive in unfinished_imports(db, connection):
        if is_alive:
            raise ImportRunning(f"Waiting for the import of {name}")
        again = "Run it again to complete it, take" if status == "running" else "Finish taking"
        raise Conflict(
            f"The import of {name} was interrupted. {again} it back with `palate imports undo "
            f"{number}`, or keep what is stored with `palate settings --accept-partial-imports`."
        )


def accept_partial_imports(db: Database) -> None:
    with db.write() as write:
        write.connection.execute(update(imports).where(_UNFINISHED).values(status="done"))
