"""The trainer process: take jobs from the database, until told to stop."""

import logging
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, get_args

from threadpoolctl import threadpool_limits

from palate.artefacts.store import ArtefactStore
from palate.contract.admin import JobKind
from palate.errors import PalateError, Unavailable
from palate.job_requests import EvaluateRequest, TrainRequest, TuneRequest
from palate.progress import Progress
from palate.settings import Settings
from palate.store import Database, jobs
from palate.store.database import DatabaseAway
from palate.store.imports.log import expire_imports
from palate.store.jobs import Lease, LeaseLost
from palate_trainer.cluster import open_runner
from palate_trainer.evaluation.compare import evaluate
from palate_trainer.jobs.heartbeat import Heartbeat, Stopping
from palate_trainer.jobs.publishing import publish
from palate_trainer.jobs.schedule import enqueue_arms, enqueue_if_due
from palate_trainer.jobs.training import train

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25
_SCHEDULE_SECONDS = 3


class Worker:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self.stop = threading.Event()

    def run(self) -> None:
        """Trainings have a lane of their own, so that a long search never holds them up."""
        log.info("The trainer is ready")
        # For good: the limit is the whole process's, and one lane must not lift it from the other.
        with threadpool_limits(1), ThreadPoolExecutor(1, "palate-studies") as beside:
            studies = beside.submit(self._work, ["evaluate", "tune"])
            self._work(["train"])
            studies.result()

    def _work(self, kinds: list[JobKind]) -> None:
        interval = 60 * self._settings.retrain_minutes
        scheduled_at, problem = time.monotonic(), None
        try:
            while not self.stop.is_set():
                try:
                    if "train" in kinds and time.monotonic() > scheduled_at:
                        expire_imports(self._db)
                        enqueue_arms(self._db)
                        if interval:
                            enqueue_if_due(self._db, interval)
                        scheduled_at = time.monotonic() + _SCHEDULE_SECONDS
                    busy, problem = self.run_next(kinds), None
                except Unavailable as error:
                    if problem != str(error):
                        log.error(problem := str(error))
                    busy = False
                if not busy:
                    self.stop.wait(_POLL_SECONDS)
        finally:
            self.stop.set()

    def run_next(self, kinds: Collection[JobKind] = get_args(JobKind)) -> bool:
        """Run one job if there is one."""
        lease = jobs.claim(self._db, kinds)
        if lease is None:
            return False
        about, started = {"job": lease.job, "kind": lease.kind}, time.monotonic()
        log.info("Job started", extra=about)
        with Heartbeat(self._db, lease, self.stop) as heartbeat, suppress(LeaseLost):
            try:
                self._run(lease, Progress(heartbeat.report))
                seconds = round(time.monotonic() - started, 1)
                log.info("Job succeeded", extra={**about, "seconds": seconds})
            except LeaseLost:
                log.info("Job cancelled, or taken over by another trainer", extra=about)
            except Stopping:
                jobs.release(self._db, lease)
            except DatabaseAway:
                raise  # The lease will run out, and the job be tried again.
            except Exception as error:  # A job may fail in any way; the trainer goes on.
                ours = isinstance(error, PalateError)
                message = str(error) if ours else f"{type(error).__name__}: {error}"
                log.error("Job failed", extra={**about, "error": message}, exc_info=not ours)
                jobs.fail(self._db, lease, message)
        return True

    def _run(self, lease: Lease, progress: Progress) -> None:
        db, settings = self._db, self._settings
        if lease.kind == "train":
            request = TrainRequest.model_validate(lease.request, extra="ignore")
            artefacts = None if "arm" in lease.request else ArtefactStore(settings)
            candidate = train(
                db, request, settings.threads, progress, artefacts, settings.training_megabytes
            )
            version = publish(db, settings, candidate, request, lease.decision, lease)
            if version.held_back and artefacts:
                log.warning(f"Not served. {version.held_back}", extra={"version": version.version})
            return
        result: Any
        with open_runner(settings) as runner:
            if lease.kind == "evaluate":
                result = evaluate(db, EvaluateRequest(**lease.request), runner, progress)
            else:
                from palate_trainer.jobs.tuning import tune  # Optuna takes a while to import.

                result = tune(db, TuneRequest(**lease.request), runner, progress)
        with db.locked() as connection:
            jobs.succeed(db, connection, lease, result)
