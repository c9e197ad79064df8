"""When a training starts by itself."""

from typing import Any

from sqlalchemy import Connection, exists, func, select

from palate.admin_schemas import Job, TrainRequest
from palate.store.database import Database
from palate.store.imports import unfinished_imports
from palate.store.jobs import ACTIVE, add_job
from palate.store.state import read_state
from palate.store.tables import jobs, ratings
from palate.store.versions import find_version

_SECONDS_AFTER_A_MISS = 60


def enqueue_if_due(db: Database, interval: float) -> Job | None:
    """Queue a repeat of the live model's request if the data changed and it is time."""
    with db.snapshot() as connection:
        request = _due_request(db, connection, interval)
        newest = connection.scalar(select(func.max(jobs.c.id)))
    if request is None:
        return None
    with db.locked() as connection:
        if connection.scalar(select(func.max(jobs.c.id))) != newest:
            return None  # Another trainer was quicker.
        return add_job(db, connection, "train", request, scheduled=True)


def _due_request(db: Database, connection: Connection, interval: float) -> dict[str, Any] | None:
    state = read_state(connection)
    if (
        state.pinned
        or connection.scalar(select(exists().where(ACTIVE, jobs.c.kind == "train")))
        or not connection.scalar(select(exists(select(ratings))))
        or unfinished_imports(db, connection)
    ):
        return None
    now = connection.execute(select(db.now)).scalar_one()
    last = connection.execute(
        select(jobs).where(jobs.c.scheduled).order_by(jobs.c.id.desc()).limit(1)
    ).first()
    # A run that failed, was cancelled or was held back is not repeated at once.
    missed = last is not None and last.request["replaces"] == state.live_version
    if last is not None and missed:
        if last.status != "failed" and last.revision == state.revision:
            return None
        patience = interval if state.live_version else min(interval, _SECONDS_AFTER_A_MISS)
        if now < last.finished_at + patience:
            return None
    if state.live_version is None:
        return {**TrainRequest().model_dump(), "replaces": None}

    live = find_version(connection, state.live_version)
    if live.data.revision == state.revision:
        return None
    doubled = (
        state.ratings_written - live.data.ratings_written >= live.data.ratings
        and connection.execute(select(func.count()).select_from(ratings)).scalar_one()
        >= 2 * live.data.ratings
    )
    if not doubled and now < live.created_at.timestamp() + interval:
        return None
    request = TrainRequest(model=live.model, params=live.params)
    return {**request.model_dump(), "replaces": live.version}
