"""The register of model versions, and which of them is live."""

from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from palate.contract.admin import Version, Versions, VersionSummary
from palate.errors import Conflict, NotFound
from palate.store.database import Database
from palate.store.state import State, next_decision, read_state
from palate.store.tables import IS_RUNNING, experiments, state, versions

FOR_AN_ARM = "It was trained for an arm of an experiment."
_DAY = 86_400
_KEPT_PERIODS = {_DAY: 7, 7 * _DAY: 4}


def reserve_version(db: Database) -> int:
    """A number that no other training will use."""
    with db.transaction() as connection:
        connection.execute(update(state).values(last_version=state.c.last_version + 1))
        number: int = connection.execute(select(state.c.last_version)).scalar_one()
    return number


def register(
    db: Database,
    connection: Connection,
    number: int,
    folder: str,
    checksum: str,
    summary: VersionSummary,
    held_back: str | None,
    decision: int,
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
        decided = max(decision, read_state(connection).live_decision)
        connection.execute(
            update(state).values(live_version=number, pinned=False, live_decision=decided)
        )
    return find_version(connection, number)


def activate(db: Database, number: int) -> Version:
    """Serve this version. Going back past a version that has been live pins it."""
    with db.locked() as connection:
        find_version(connection, number)
        superseded = exists().where(versions.c.version > number, versions.c.held_back.is_(None))
        adopt(connection, number, superseded)
        return find_version(connection, number)


def resume(db: Database) -> None:
    """Let automatic training go on from the live version."""
    with db.locked() as connection:
        connection.execute(update(state).values(pinned=False))


def adopt(connection: Connection, number: int, pinned: Any = False) -> None:
    decided = dict.fromkeys(["live_decision", "last_activation"], next_decision(connection))
    connection.execute(update(state).values(live_version=number, pinned=pinned, **decided))
    connection.execute(
        update(versions).where(versions.c.version == number).values(held_back=None, load_error=None)
    )


def _in_experiments(connection: Connection) -> set[int]:
    running = select(experiments.c.versions).where(IS_RUNNING)
    return {number for by_arm in connection.scalars(running) for number in by_arm.values()}


def remove(db: Database, number: int) -> Version:
    with db.locked() as connection:
        version = find_version(connection, number)
        if version.live:
            raise Conflict(f"Version {number} is live. Activate another before deleting it.")
        if number in _in_experiments(connection):
            raise Conflict(f"Version {number} serves an arm of an experiment. Stop that first.")
        connection.execute(delete(versions).where(versions.c.version == number))
    return version


def prune(db: Database, keep: int) -> tuple[list[int], int]:
    """Keep the live version, the newest `keep`, and the last to be served in recent days and weeks.

    Returns those, and the oldest of the newest `keep`, or 0 if there are not that many.
    """
    with db.locked() as connection:
        rows = connection.execute(select(versions).order_by(-versions.c.version)).all()
        rows = [row for row in rows if row.held_back != FOR_AN_ARM]
        # Versions that no server could load must not push out the ones to fall back on.
        sound = [row for row in rows if row.load_error is None]
        kept = {row.version for row in [*rows[:keep], *sound[:keep]]}
        kept |= {read_state(connection).live_version or 0, *_in_experiments(connection)}
        served = [row for row in reversed(sound) if row.held_back is None]
        for length, count in _KEPT_PERIODS.items():
            last = {row.created_at // length: row.version for row in served}
            kept.update(last[period] for period in sorted(last)[-count - 1 :])
        connection.execute(delete(versions).where(versions.c.version.not_in(kept)))
    return sorted(kept), rows[keep - 1].version if len(rows) >= keep else 0


def set_load_error(db: Database, version: Version, error: str | None) -> None:
    if error != version.load_error:
        with db.locked() as connection:
            connection.execute(
                update(versions).where(versions.c.folder == version.folder).values(load_error=error)
            )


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
