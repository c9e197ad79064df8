"""Count lists in memory, and add them to the database every few seconds."""

import logging
import threading
from collections import defaultdict, deque
from typing import Any

import numpy as np

from palate.errors import PalateError
from palate.kernels.compile import Ints
from palate.store import Database
from palate.store.members import enrol
from palate.store.reports import add_lists
from palate.store.state import read_state
from palate_app.serving.catalogue import Catalogue

log = logging.getLogger(__name__)
_SECONDS = 2


class Meter:
    """A list costs it one append. What cannot be stored is kept as sums, and tried again."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.lists = deque[tuple[Catalogue, tuple[int, str, int], Ints]]()
        """With the day, scenario and version, and the rows that were shown."""
        self.entrants = deque[tuple[tuple[int, str], tuple[int, float, float]]]()
        self._instance = ""
        self._counts = defaultdict[tuple[int, str, int], Any](lambda: np.zeros(4, int))
        self._shown = defaultdict[tuple[int, str], int](int)
        self._enrolments: dict[tuple[int, str], tuple[int, float, float]] = {}
        self._flushing, self._stopped = threading.Lock(), threading.Event()
        self._thread = threading.Thread(
            target=self._keep_flushing, name="palate-meter", daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join(5)

    def _keep_flushing(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._stopped.wait(_SECONDS)
            try:
                self.flush()
            except PalateError:
                pass  # The database is away. Requests and /readyz say so.
            except Exception:
                log.exception("Could not store the counts of lists")

    def flush(self) -> None:
        with self._flushing:
            self._add_up()
            if not (self._counts or self._enrolments):
                return
            with self._db.locked() as connection:
                if read_state(connection).instance == self._instance:
                    counts = {key: sums.tolist() for key, sums in self._counts.items()}
                    add_lists(connection, counts, self._shown)
                enrol(self._db, connection, self._enrolments)
            for stored in (self._counts, self._shown, self._enrolments):
                stored.clear()

    def _add_up(self) -> None:
        for _ in range(len(self.entrants)):
            self._enrolments.setdefault(*self.entrants.popleft())
        batches = defaultdict[tuple[Catalogue, tuple[int, str, int]], list[Ints]](list)
        for _ in range(len(self.lists)):
            catalogue, key, rows = self.lists.popleft()
            batches[catalogue, key].append(rows)
        for (catalogue, key), lists in batches.items():
            if catalogue.instance != self._instance:  # The store has been restored.
                self._instance = catalogue.instance
                self._counts.clear()
                self._shown.clear()
            keys, popular, new = catalogue.survey(np.concatenate(lists))
            self._counts[key] += len(lists), len(keys), popular, new
            is_shown = np.zeros(keys.max(initial=0) + 1, bool)
            is_shown[keys] = True
            self._shown[key[:2]] |= int.from_bytes(
                np.packbits(is_shown, bitorder="little"), "little"
            )
