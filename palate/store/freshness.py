"""How the live version stands to the data and the jobs, as of one moment."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Text, cast, exists, func, select

from palate.contract.admin import Version
from palate.store.database import Database
from palate.store.imports.log import last_undoing, unfinished_imports
from palate.store.jobs import ACTIVE
from palate.store.state import State, read_state
from palate.store.tables import events, items, jobs, ratings, users
from palate.store.versions import find_version


@dataclass(frozen=True)
class Freshness:
    now: float
    state: State
    live: Version | None
    has_data: bool
    importing: bool
    undone_at: int
    """The revision at which an import was last taken back."""
    training: bool
    last_scheduled: Any
    """That job's row, if there is one."""
    newest_job: int | None


def read_freshness(db: Database) -> Freshness:
    scheduled = select(jobs).where(jobs.c.scheduled).order_by(jobs.c.id.desc()).limit(1)
    with db.snapshot() as connection:
        state = read_state(connection)
        return Freshness(
            now=connection.execute(select(db.now)).scalar_one(),
            state=state,
            live=find_version(connection, state.live_version) if state.live_version else None,
            has_data=bool(
                connection.scalar(select(exists(select(ratings)) | exists(select(events))))
            ),
            importing=bool(unfinished_imports(db, connection)),
            undone_at=last_undoing(connection),
            training=bool(
                connection.scalar(select(exists().where(ACTIVE, jobs.c.kind == "train")))
            ),
            last_scheduled=connection.execute(scheduled).first(),
            newest_job=connection.scalar(select(func.max(jobs.c.id))),
        )


def count_described(db: Database) -> tuple[int, int]:
    """How many users have attributes, and how many items are described in any way."""
    has_attributes = cast(users.c.attributes, Text) != "{}"
    described = items.c.title.is_not(None) | (cast(items.c.genres, Text) != "[]")
    described |= items.c.description.is_not(None) | (cast(items.c.attributes, Text) != "{}")
    with db.read() as connection:
        return (
            connection.execute(select(func.count()).where(has_attributes)).scalar_one(),
            connection.execute(select(func.count()).where(described)).scalar_one(),
        )


def count_activity(db: Database, kind: str) -> int:
    """Of `ratings` or `events`."""
    table = ratings if kind == "ratings" else events
    with db.read() as connection:
        return connection.execute(select(func.count()).select_from(table)).scalar_one()
