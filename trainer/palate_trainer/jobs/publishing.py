"""Store a trained model as a version, and decide whether it goes live."""

import logging

from palate import lifecycle
from palate.artefacts.store import ArtefactStore, folder_name
from palate.contract.admin import Version
from palate.errors import PalateError
from palate.job_requests import TrainRequest
from palate.settings import Settings
from palate.store import Database, jobs, versions
from palate.store.experiments import set_arm_version
from palate.store.jobs import Lease, LeaseLost
from palate.store.state import State, StoreReplaced, read_state
from palate_trainer.jobs.gate import list_objection
from palate_trainer.jobs.training import Candidate

log = logging.getLogger(__name__)


def publish(
    db: Database,
    settings: Settings,
    candidate: Candidate,
    request: TrainRequest,
    decision: int,
    lease: Lease | None = None,
) -> Version:
    """Write the folder, then name it, decide if it is live and finish the job in one commit."""
    artefacts, summary = ArtefactStore(settings), candidate.summary
    number = versions.reserve_version(db)
    folder = folder_name(number, candidate.instance)
    description = {"version": number, **summary.model_dump(mode="json")}
    checksum = artefacts.write(folder, candidate.model.to_artefact(description))
    try:
        with db.locked() as connection:
            if lease:
                jobs.succeed(db, connection, lease, summary.metrics, number)
            state = read_state(connection)
            if state.instance != candidate.instance:
                raise StoreReplaced
            held_back = None if request.activate else "It was trained without activation."
            if lease and "arm" in lease.request:
                held_back, (salt, arm) = versions.FOR_AN_ARM, lease.request["arm"]
                set_arm_version(connection, int(salt), arm, number)
            if state.live_version and not held_back:
                live = versions.find_version(connection, state.live_version)
                held_back = _reason_to_keep(live, state, candidate, decision, lease)
            version = versions.register(
                db, connection, number, folder, checksum, summary, held_back, decision
            )
    except (LeaseLost, StoreReplaced):
        artefacts.delete(folder)
        raise
    try:
        lifecycle.prune(db, artefacts, settings.keep_versions)
    except PalateError as error:
        log.warning("Old versions could not be pruned", extra={"error": str(error)})
    return version


def _reason_to_keep(
    live: Version, state: State, candidate: Candidate, decision: int, lease: Lease | None
) -> str | None:
    """Of two trainings of one request the newer data wins, and otherwise the later decision."""
    if live.load_error:
        return None
    summary = candidate.summary
    is_repeat = (summary.model, summary.params) == (live.model, live.params)
    if decision < (state.last_activation if is_repeat else state.live_decision) or (
        lease and lease.scheduled and state.pinned
    ):
        return f"Version {live.version} was made live by a later decision."
    if is_repeat and summary.data.revision < live.data.revision:
        return f"Version {live.version} was trained on newer data."
    return candidate.objection or list_objection(summary.metrics, live.metrics, is_repeat)
