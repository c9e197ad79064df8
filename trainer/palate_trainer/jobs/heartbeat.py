"""Keep a job's lease alive, carry its progress to the database, and hear of its cancellation."""

import threading
from contextlib import suppress
from typing import Self

from palate.errors import Unavailable
from palate.store import Database, jobs
from palate.store.jobs import Lease, LeaseLost


class Stopping(Exception):
    """The trainer was asked to stop."""


class Heartbeat:
    def __init__(self, db: Database, lease: Lease, stop: threading.Event) -> None:
        self._db, self._lease, self._stop = db, lease, stop
        self._latest = (0.0, "Starting")
        self._lost = self._done = False
        self._news = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="palate-heartbeat", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._done = True
        self._news.set()

    def report(self, share: float, stage: str) -> None:
        """The listener for the job's `Progress`: it is here that work is interrupted."""
        before, self._latest = self._latest, (max(share, self._latest[0]), stage)
        if stage != before[1]:
            self._news.set()
        if self._lost:
            raise LeaseLost
        if self._stop.is_set():
            raise Stopping

    def _beat(self) -> None:
        while True:
            self._news.wait(min(0.5, self._db.lease_seconds / 4))
            self._news.clear()
            if self._done:
                return
            try:
                with suppress(Unavailable):
                    jobs.renew(self._db, self._lease, *self._latest)
            except LeaseLost:
                self._lost = True
                return
