"""Follow the live version: load each new one in the background, then swap it in."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore
from palate.errors import PalateError
from palate.settings import Settings
from palate.store import Database
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate.store.versions import get_version
from palate_app.scratch import scratch_folder
from palate_app.serving.mapping import share
from palate_app.serving.recommender import Recommender

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2


class LiveModel:
    def __init__(self, db: Database, settings: Settings, scratch: Path) -> None:
        self.recommender: Recommender | None = None
        self.wanted: int | None = None
        """The version that the database names."""
        self.error: str | None = None
        """Why that version is not the one being served."""
        self.artefacts = ArtefactStore(settings)
        self.reader = ProfileReader(db)
        self._db = db
        self._cache_bytes = settings.cache_megabytes * 2**20
        self._scratch = scratch
        self._retry_at = 0.0
        self._loading = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, name="palate-live", daemon=True)

    def start(self) -> None:
        self.refresh()
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(5)

    def refresh(self) -> None:
        """Load the live version if it is new. If that fails, keep the one we have."""
        with self._loading:
            wanted = get_state(self._db).live_version
            if wanted == self.wanted and (not self.error or time.monotonic() < self._retry_at):
                return
            self.wanted, problem = wanted, None
            if wanted and not (self.recommender and self.recommender.version == wanted):
                try:
                    self.recommender = self._load(wanted)
                    log.info("Serving a new model", extra={"version": wanted})
                except Exception as error:  # Whatever went wrong, the old model must go on.
                    problem = f"Version {wanted} could not be loaded. {error}"
                    self._retry_at = time.monotonic() + _RETRY_SECONDS
                    if problem != self.error:
                        log.error(problem, exc_info=not isinstance(error, PalateError))
            self.error = problem

    def _load(self, number: int) -> Recommender:
        version = get_version(self._db, number)
        model = Model.from_artefact(self.artefacts.read(version.folder, version.checksum))
        with suppress(OSError):  # With no room for a shared copy, serve from our own.
            model = share(model, scratch_folder(self._scratch, "models") / version.checksum)
        return Recommender(self._db, self.reader, number, model, self._cache_bytes)

    def _follow(self) -> None:
        pause = _POLL_SECONDS
        while not self._stopped.wait(pause):
            try:
                self.refresh()
                started = time.monotonic()
                if self.recommender:
                    self.recommender.catalogue.update_new_items()
                # With very many new items, keep their upkeep to a small share of the time.
                pause = min(max(_POLL_SECONDS, 10 * (time.monotonic() - started)), 5)
            except PalateError:
                pass  # The database is away. Requests and /readyz say so.
            except Exception:
                log.exception("Could not follow the live model")
