"""When a training starts by itself."""

from typing import Any

from palate.contract.admin import DataCounts, Job, Version
from palate.job_requests import TrainRequest
from palate.store import Database, jobs
from palate.store.experiments import running_experiments
from palate.store.freshness import Freshness, count_activity, count_described, read_freshness
from palate.store.state import State
from palate.store.versions import get_version

_SECONDS_AFTER_A_MISS = 60
_SECONDS_AFTER_AN_ARMS_MISS = 600


def enqueue_if_due(db: Database, interval: float) -> Job | None:
    """Queue a repeat of the live model's request if the data changed and it is time."""
    found = read_freshness(db)
    request = _due_request(db, found, interval)
    return None if request is None else jobs.enqueue_scheduled(db, request, found.newest_job)


def enqueue_arms(db: Database) -> None:
    """Keep each arm's model as fresh as the live one, or the test would be of their ages."""
    if not (running := running_experiments(db)):
        return
    found = read_freshness(db)
    if found.training or found.importing or not found.live:
        return
    lately = jobs.list_jobs(db, None, 100).jobs
    for experiment in running:
        for arm in experiment.design["arms"]:
            number = experiment.versions.get(arm["name"])
            own = get_version(db, number) if number else None
            is_fresh = own and not own.load_error and own.data.revision >= found.live.data.revision
            if not arm["training"] or is_fresh:
                continue
            request = arm["training"] | {"arm": [str(experiment.salt), arm["name"]]}
            last = next((job for job in lately if job.request == request), None)
            is_miss = last and (last.status != "succeeded" or (own and own.load_error))
            if not (
                last
                and is_miss
                and found.now < last.created_at.timestamp() + _SECONDS_AFTER_AN_ARMS_MISS
            ):
                jobs.enqueue(db, "train", request)


def _due_request(db: Database, found: Freshness, interval: float) -> dict[str, Any] | None:
    state, live, last = found.state, found.live, found.last_scheduled
    if found.training or found.importing or not found.has_data:
        return None
    if live and live.load_error:
        # If the servers cannot see what this trainer writes, more of the same will not help.
        if last and last.request.get("repairs") and found.now < last.finished_at + interval:
            return None
        return _repeat(live) | {"repairs": True}
    if state.pinned:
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
    is_old = found.now >= live.created_at.timestamp() + interval
    is_misled = found.undone_at > live.data.revision
    return _repeat(live) if is_old or is_misled or _is_outgrown(db, state, live.data) else None


def _repeat(live: Version) -> dict[str, Any]:
    request = TrainRequest(model=live.model, params=live.params)
    return {**request.model_dump(), "replaces": live.version}


def _is_outgrown(db: Database, state: State, then: DataCounts) -> bool:
    """Ratings or events have doubled, or another tenth of the users or items is described.

    The counts of writes come first, since they cost nothing.
    """
    grown = {
        "ratings": (state.ratings_written - then.ratings_written, then.ratings),
        "events": (state.events_written - then.events_written, then.events),
    }
    for kind, (written, before) in grown.items():
        # The first ratings let it predict at all. Otherwise a handful beside many is no news.
        enough = (
            1
            if kind == "ratings" and not before
            else max(before, (then.ratings + then.events) / 100)
        )
        if written >= enough and count_activity(db, kind) >= before + enough:
            return True
    if state.metadata_written - then.metadata_written < min(then.users, then.items) / 10:
        return False
    users, items = count_described(db)
    return (
        users - then.described_users >= then.users / 10
        or items - then.described_items >= then.items / 10
    )
