"""The job queue. A trainer holds a job by a lease that it must keep renewing."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, get_args

from sqlalchemy import Connection, delete, func, insert, select, update

from palate.contract.admin import Job, JobKind, JobPage
from palate.contract.limits import QUEUED_JOBS
from palate.errors import Conflict, NotFound, TooBusy
from palate.store.database import Database
from palate.store.paging import page
from palate.store.state import next_decision, read_state
from palate.store.tables import jobs, state

MAX_ATTEMPTS = 3
_KEPT_JOBS = 1_000
ACTIVE = jobs.c.status.in_(["queued", "running"])


class LeaseLost(Exception):
    """The job was cancelled, given to another trainer, or swept away by a restore."""


@dataclass(frozen=True)
class Lease:
    job: int
    attempt: int
    kind: JobKind
    request: dict[str, Any]
    scheduled: bool
    decision: int
    instance: str


def enqueue(db: Database, kind: JobKind, request: dict[str, Any]) -> Job:
    """Queue a job, or return the identical one that is already waiting."""
    with db.locked() as connection:
        waiting = connection.execute(select(jobs).where(jobs.c.status == "queued")).all()
        decision = next_decision(connection)
        for row in waiting:
            if (row.kind, row.request) == (kind, request):
                connection.execute(
                    update(jobs).where(jobs.c.id == row.id).values(decision=decision)
                )
                return _job(row)
        if len(waiting) >= QUEUED_JOBS:
            raise TooBusy(f"{QUEUED_JOBS} jobs are waiting. Cancel some, or start a trainer.")
        return _add_job(db, connection, kind, request, scheduled=False, decision=decision)


def enqueue_scheduled(db: Database, request: dict[str, Any], after: int | None) -> Job | None:
    """Queue a training, unless another trainer has queued a job since the job `after`."""
    with db.locked() as connection:
        if connection.scalar(select(func.max(jobs.c.id))) != after:
            return None
        # It decides nothing new: it repeats the decision behind the live version.
        decision = read_state(connection).live_decision
        return _add_job(db, connection, "train", request, scheduled=True, decision=decision)


def _add_job(
    db: Database, connection: Connection, kind: JobKind, request: dict[str, Any], **values: Any
) -> Job:
    number = (connection.scalar(select(func.max(jobs.c.id))) or 0) + 1
    connection.execute(delete(jobs).where(jobs.c.id <= number - _KEPT_JOBS, ~ACTIVE))
    new = insert(jobs).values(
        id=number,
        kind=kind,
        request=request,
        status="queued",
        progress=0,
        attempts=0,
        created_at=db.now,
        **values,
    )
    connection.execute(new)
    return _job(_find(connection, number))


def active_jobs(db: Database) -> list[Job]:
    """Oldest first."""
    with db.read() as connection:
        return [
            _job(row) for row in connection.execute(select(jobs).where(ACTIVE).order_by(jobs.c.id))
        ]


def claim(db: Database, kinds: Collection[JobKind] = get_args(JobKind)) -> Lease | None:
    """Take the oldest job that is waiting, or whose trainer has gone silent."""
    abandoned = (jobs.c.status == "running") & (jobs.c.heartbeat < db.now - db.lease_seconds)
    free = (jobs.c.status == "queued") | abandoned
    oldest = select(jobs).where(ACTIVE, free, jobs.c.kind.in_(kinds)).order_by(jobs.c.id)
    with db.read() as connection:
        if connection.execute(oldest.limit(1)).first() is None:
            return None
    with db.locked() as connection:
        for row in connection.execute(oldest).all():
            if row.attempts >= MAX_ATTEMPTS:
                error = (
                    f"The trainer stopped {MAX_ATTEMPTS} times during this job. "
                    "Check its log, and that it has enough memory."
                )
                _end(db, connection, row.id, row.request, status="failed", error=error)
                continue
            connection.execute(
                update(jobs)
                .where(jobs.c.id == row.id)
                .values(
                    status="running",
                    attempts=row.attempts + 1,
                    progress=0,
                    heartbeat=db.now,
                    revision=select(state.c.revision).scalar_subquery(),
                )
            )
            asked = row.kind, row.request, row.scheduled, row.decision
            return Lease(row.id, row.attempts + 1, *asked, read_state(connection).instance)
    return None


def renew(db: Database, lease: Lease, progress: float, stage: str) -> None:
    with db.locked() as connection:
        _change_held(connection, lease, heartbeat=db.now, progress=progress, stage=stage)


def release(db: Database, lease: Lease) -> None:
    """Hand the job back at a planned stop."""
    with db.locked() as connection:
        _change_held(
            connection, lease, status="queued", progress=0, stage=None, attempts=lease.attempt - 1
        )


def succeed(
    db: Database, connection: Connection, lease: Lease, metrics: Any, version: int | None = None
) -> None:
    """Finish the job inside the caller's transaction, or raise if it is no longer ours."""
    _change_held(connection, lease, progress=1, metrics=metrics, model_version=version)
    _end(db, connection, lease.job, lease.request, status="succeeded")


def fail(db: Database, lease: Lease, error: str) -> None:
    with db.locked() as connection:
        _change_held(connection, lease, error=error)
        _end(db, connection, lease.job, lease.request, status="failed")


def cancel(db: Database, job: int) -> Job:
    with db.locked() as connection:
        row = _find(connection, job)
        if row.status in ("succeeded", "failed"):
            raise Conflict(f"Job {job} has already {row.status}, so it cannot be cancelled.")
        if row.status != "cancelled":
            _end(db, connection, job, row.request, status="cancelled")
        return _job(_find(connection, job))


def get_job(db: Database, job: int) -> Job:
    with db.read() as connection:
        return _job(_find(connection, job))


def list_jobs(db: Database, cursor: int | None, limit: int) -> JobPage:
    with db.read() as connection:
        rows, more = page(connection, select(jobs), jobs.c.id, cursor, limit, newest_first=True)
    return JobPage(jobs=[_job(row) for row in rows], next_cursor=more)


def _change_held(connection: Connection, lease: Lease, **values: Any) -> None:
    held = (jobs.c.id == lease.job, jobs.c.attempts == lease.attempt, jobs.c.status == "running")
    same_store = select(state.c.instance).scalar_subquery() == lease.instance
    if not connection.execute(update(jobs).where(*held, same_store).values(values)).rowcount:
        raise LeaseLost


def _end(
    db: Database, connection: Connection, job: int, request: dict[str, Any], **values: Any
) -> None:
    connection.execute(
        update(jobs)
        .where(jobs.c.id == job)
        .values(finished_at=db.now, stage=None, request=_without_ratings(request), **values)
    )


def _without_ratings(request: dict[str, Any]) -> dict[str, Any]:
    # Test ratings name users, who must be able to vanish from the database.
    return {name: value for name, value in request.items() if name != "test"}


def _find(connection: Connection, job: int) -> Any:
    row = connection.execute(select(jobs).where(jobs.c.id == job)).first()
    if row is None:
        raise NotFound(f"There is no job {job}. GET /admin/jobs lists them.")
    return row


def _job(row: Any) -> Job:
    return Job.model_validate({**row._mapping, "request": _without_ratings(row.request)})
