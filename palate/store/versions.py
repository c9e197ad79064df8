"""The register of model versions, and which of them is live."""

from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from palate.contract.admin import Version, Versions, VersionSummary
from palate.errors import Conflict, NotFound
from palate.store.database import Database
from palate.store.state import State, read_state
from palate.store.tables import state, versions


def reserve_version(db: Database) -> tuple[int, str]:
    """A number that no other training will use, and this database's mark for its folders."""
    following = update(state).values(last_version=state.c.last_version + 1)
    with db.transaction() as connection:
        row = connection.execute(following.returning(state.c.last_version, state.c.instance)).one()
    return row.last_version, row.instance


def register(
    db: Database,
    connection: Connection,
    number: int,
    folder: str,
    checksum: str,
    summary: VersionSummary,
    held_back: str | None,
) -> Version:
    """Name a folder that has been written whole. It goes live unless it is held back."""
    connection.execute(
        insert(versions).values(
            version=number,
            folder=folder,
            checksum=checksum,
            summary=summary.model_dump(mode="json"),
            held_back=held_back,
            created_at=db.now,
        )
    )
    if held_back is None:
        connection.execute(update(state).values(live_version=number, pinned=False))
    return find_version(connection, number)


def activate(db: Database, number: int) -> Version:
    """Serve this version. Going back past a version that has been live pins it."""
    with db.locked() as connection:
        find_version(connection, number)
        superseded = exists().where(versions.c.version > number, versions.c.held_back.is_(None))
        connection.execute(update(state).values(live_version=number, pinned=superseded))
        connection.execute(
            update(versions).where(versions.c.version == number).values(held_back=None)
        )
        return find_version(connection, number)


def remove(db: Database, number: int) -> Version:
    with db.locked() as connection:
        version = find_version(connection, number)
        if version.live:
            raise Conflict(f"Version {number} is live. Activate another before deleting it.")
        connection.execute(delete(versions).where(versions.c.version == number))
    return version


def prune(db: Database, keep: int) -> list[int]:
    """Forget all but the live version and the newest `keep`. Returns the rest, newest first."""
    with db.locked() as connection:
        live = read_state(connection).live_version
        numbers = connection.scalars(select(versions.c.version).order_by(-versions.c.version))
        kept = [number for rank, number in enumerate(numbers) if rank < keep or number == live]
        connection.execute(delete(versions).where(versions.c.version.not_in(kept)))
    return kept


def find_version(connection: Connection, number: int) -> Version:
    row = connection.execute(select(versions).where(versions.c.version == number)).first()
    if row is None:
        raise NotFound(f"There is no version {number}. `palate models` lists them.")
    return _version(row, read_state(connection))


def get_version(db: Database, number: int) -> Version:
    with db.snapshot() as connection:
        return find_version(connection, number)


def list_versions(db: Database) -> Versions:
    with db.snapshot() as connection:
        now = read_state(connection)
        rows = connection.execute(select(versions).order_by(versions.c.version.desc()))
        found = [_version(row, now) for row in rows]
    return Versions(live_version=now.live_version, pinned=now.pinned, models=found)


def _version(row: Any, now: State) -> Version:
    live = row.version == now.live_version
    return Version.model_validate(
        {**row._mapping, **row.summary, "live": live, "pinned": live and now.pinned}
    )
