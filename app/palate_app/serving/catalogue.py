"""The items as one worker knows them, kept in step with the database by revision."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from palate.kernels.compile import Ints
from palate.lists.eligible import Shelves
from palate.signals.scorer import Scorer
from palate.signals.trust import trusted_totals
from palate.store import Database
from palate.store.items import items_changed_since
from palate.store.ratings import rating_totals
from palate.store.state import StoreReplaced, get_state


class Catalogue:
    """Indexed by the scorer's rows. One thread changes it while others read."""

    def __init__(self, db: Database, instance: str, scorer: Scorer) -> None:
        self._db, self.instance, self._scorer = db, instance, scorer
        keys = scorer.model.items.keys
        self.revision = -1
        self.ids = [""] * scorer.size
        self.titles: list[str | None] = [None] * scorer.size
        self.shelves = Shelves()
        self.row_of_id: dict[str, int] = {}
        self.row_of_key = np.full(keys.max() + 1, scorer.unknown_item, np.int32)
        self.row_of_key[keys] = np.arange(len(keys))
        self._unrated_keys: list[int] = keys[scorer.model.items.rated_items :].tolist()
        self._estimated_at = 0
        self._changing = threading.Lock()
        self.catch_up(0)
        self.update_new_items()

    def require_instance(self, instance: str) -> None:
        if instance != self.instance:
            raise StoreReplaced

    def catch_up(self, revision: int) -> None:
        """Bring the items and the scale up to at least this revision."""
        if revision <= self.revision:
            return
        with self._changing:
            if revision <= self.revision:
                return
            state, changed = items_changed_since(self._db, self.revision)
            self.require_instance(state.instance)
            self._apply(changed)
            if state.scale != self._scorer.scale:
                self._scorer.set_scale(state.scale)
            self.revision = state.catalogue_revision

    def update_new_items(self) -> None:
        """Re-estimate the items that training saw no ratings of."""
        state = get_state(self._db)
        if state.revision == self._estimated_at:
            return
        self.catch_up(state.catalogue_revision)
        established = self._scorer.model.rating.established
        found = rating_totals(self._db, list(self._unrated_keys), established)
        keys, is_established, counts, sums = (
            np.array(list(map(tuple, found)), float).reshape(-1, 4).T
        )
        totals = trusted_totals(self.row_of_key[keys.astype(int)], is_established > 0, counts, sums)
        with self._changing:
            self._scorer.new_items.rate(totals)
        self._estimated_at = state.revision

    def rows_of(self, ids: Iterable[str]) -> Ints:
        """The rows of those ids that are known."""
        return np.array([row for row in map(self.row_of_id.get, ids) if row is not None], np.int32)

    def _apply(self, changed: Sequence[Any]) -> None:
        """Take rows of (key, id, title, genres, hidden). A deleted item has no id."""
        self._make_rows(changed)
        rows, shelved = self.row_of_key[[key for key, *_ in changed]].tolist(), {}
        described = {}
        for row, (_, item, title, genres, hidden) in zip(rows, changed, strict=True):
            if row == self._scorer.unknown_item:
                continue
            if item is None:
                if self.row_of_id.get(self.ids[row]) == row:
                    del self.row_of_id[self.ids[row]]
            else:
                self.ids[row], self.titles[row], self.row_of_id[item] = item, title, row
                if row >= self._scorer.model.items.rated_items:
                    described[row] = genres or []
            shelved[row] = None if hidden or item is None else genres or ()
        self._scorer.new_items.describe(described)
        self.shelves.place(self._scorer.size, shelved)

    def _make_rows(self, changed: Sequence[Any]) -> None:
        unknown = self._scorer.unknown_item
        missing = max((key for key, *_ in changed), default=0) + 1 - len(self.row_of_key)
        row_of_key = np.pad(self.row_of_key, (0, max(missing, 0)), constant_values=unknown)
        added = {
            key: genres or []
            for key, item, _, genres, _ in changed
            if item is not None and row_of_key[key] == unknown
        }
        self.ids += [""] * len(added)
        self.titles += [None] * len(added)
        rows = self._scorer.new_items.add(list(added.values()))
        self._unrated_keys += added
        row_of_key[list(added)] = rows
        self.row_of_key = row_of_key
