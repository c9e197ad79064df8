"""When a training starts by itself."""

from typing import Any

from palate.contract.admin import Job
from palate.job_requests import TrainRequest
from palate.store import Database, jobs
from palate.store.freshness import Freshness, read_freshness
from palate.store.ratings import count_ratings

_SECONDS_AFTER_A_MISS = 60


def enqueue_if_due(db: Database, interval: float) -> Job | None:
    """Queue a repeat of the live model's request if the data changed and it is time."""
    found = read_freshness(db)
    request = _due_request(db, found, interval)
    return None if request is None else jobs.enqueue_scheduled(db, request, found.newest_job)


def _due_request(db: Database, found: Freshness, interval: float) -> dict[str, Any] | None:
    state, live, last = found.state, found.live, found.last_scheduled
    if state.pinned or found.training or found.importing or not found.has_data:
        return None
    # A run that failed, was cancelled or was held back is not repeated at once.
    if last is not None and last.request["replaces"] == state.live_version:
        if last.status != "failed" and last.revision == state.revision:
            return None
        patience = interval if live else min(interval, _SECONDS_AFTER_A_MISS)
        if found.now < last.finished_at + patience:
            return None
    if live is None:
        return {**TrainRequest().model_dump(), "replaces": None}

    if live.data.revision == state.revision:
        return None
    doubled = (
        state.ratings_written - live.data.ratings_written >= live.data.ratings
        and count_ratings(db) >= 2 * live.data.ratings
    )
    if not doubled and found.now < live.created_at.timestamp() + interval:
        return None
    request = TrainRequest(model=live.model, params=live.params)
    return {**request.model_dump(), "replaces": live.version}
