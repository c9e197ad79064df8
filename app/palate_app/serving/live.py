"""Follow the live version: load each new one in the background, then swap it in."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore, DamagedArtefact
from palate.contract.admin import Version
from palate.errors import PalateError, Unavailable
from palate.settings import Settings
from palate.store import Database
from palate.store.experiments import running_experiments
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate.store.versions import get_version, list_versions, set_load_error
from palate_app.scratch import scratch_folder
from palate_app.serving.mapping import share
from palate_app.serving.meter import Meter
from palate_app.serving.recommender import Recommender

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.5
_RETRY_SECONDS = 2


class LiveModel:
    def __init__(self, db: Database, settings: Settings, scratch: Path) -> None:
        self.recommender: Recommender | None = None
        self.arms: dict[tuple[int, str], Recommender] = {}
        """For arms with a model of their own, by their experiment's salt and their name."""
        self.meter = Meter(db)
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
        self.meter.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(5)
        self.meter.stop()

    def forget(self, recommender: Recommender) -> None:
        """Stop answering from a store that a restore has replaced."""
        if self.recommender is recommender:
            self.recommender = None
        self.arms = {}

    def refresh(self) -> None:
        """Load the live version if it is new. If that fails, keep ours or find an earlier one."""
        with self._loading:
            state = get_state(self._db)
            if self.recommender and self.recommender.catalogue.instance != state.instance:
                self.forget(self.recommender)
            wanted = state.live_version
            if wanted == (self.recommender and self.recommender.version):
                self.wanted, self.error = wanted, None
            elif wanted and (
                wanted != self.wanted or not self.error or time.monotonic() > self._retry_at
            ):
                self.wanted, self.error = wanted, self._switch_to(wanted, state.instance)
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._follow_arms(state.instance)

    def _follow_arms(self, instance: str) -> None:
        running = running_experiments(self._db)
        wanted = {(each.salt, arm): n for each in running for arm, n in each.versions.items()}
        self.arms = {key: loaded for key, loaded in self.arms.items() if key in wanted}
        for slot, (key, number) in enumerate(sorted(wanted.items())):
            if number != getattr(self.arms.get(key), "version", None):
                with suppress(PalateError):  # The trainer replaces a version that will not load.
                    if not (version := get_version(self._db, number)).load_error:
                        self.arms = self.arms | {key: self._load(version, instance, f"arm-{slot}")}

    def _switch_to(self, wanted: int, instance: str) -> str | None:
        """What went wrong, if anything."""
        try:
            self.recommender = self._load(get_version(self._db, wanted), instance)
            return None
        except Exception as error:  # Whatever went wrong, some model must go on.
            problem = f"Version {wanted} could not be loaded. {error}"
            if problem != self.error:
                log.error(problem, exc_info=not isinstance(error, PalateError))
        if self.recommender is None:
            earlier = [each for each in list_versions(self._db).models if each.version < wanted]
            for version in earlier:
                with suppress(PalateError):
                    if not version.held_back:
                        self.recommender = self._load(version, instance)
                        break
        return problem

    def _load(self, version: Version, instance: str, place: str = "models") -> Recommender:
        try:
            model = Model.read(self.artefacts, version)
        except DamagedArtefact as error:
            with suppress(Unavailable):
                set_load_error(self._db, version, str(error))  # The trainer will replace it.
            raise
        with suppress(OSError):  # With no room for a shared copy, serve from our own.
            model = share(model, scratch_folder(self._scratch, place) / version.checksum)
        recommender = Recommender(
            self._db, self.reader, instance, version, model, self._cache_bytes, self.meter
        )
        log.info("Serving a new model", extra={"version": version.version})
        with suppress(Unavailable):
            set_load_error(self._db, version, None)
        return recommender

    def _follow(self) -> None:
        pause = _POLL_SECONDS
        while not self._stopped.wait(pause):
            try:
                self.refresh()
                started = time.monotonic()
                for recommender in filter(None, [self.recommender, *self.arms.values()]):
                    recommender.update_new_items()
                # With very many new items, keep their upkeep to a small share of the time.
                pause = min(max(_POLL_SECONDS, 10 * (time.monotonic() - started)), 5)
            except PalateError:
                pass  # The database is away. Requests and /readyz say so.
            except Exception:
                log.exception("Could not follow the live model")
