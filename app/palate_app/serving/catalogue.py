"""The items as one worker knows them, kept in step with the database by revision."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from palate.activity import ARRIVAL, UNDATED
from palate.artefacts.part import with_room
from palate.contract.admin import DataCounts
from palate.kernels.bits import flags_of, pack
from palate.kernels.compile import Ints
from palate.lists.conditions import ADDED_AT, GENRE
from palate.lists.shelves import Shelved, Shelves
from palate.signals.history import History
from palate.signals.new_items import MOST_FANS
from palate.signals.scorer import Scorer
from palate.signals.terms import item_terms
from palate.signals.trust import trusted_totals
from palate.store import Database
from palate.store.arrivals import ArrivalReader
from palate.store.events import users_of
from palate.store.items import items_changed_since
from palate.store.names import Names
from palate.store.profiles import Moment
from palate.store.ratings import rating_totals
from palate.store.state import StoreReplaced, get_state
from palate_app.serving.options import OptionReader

_NEW_FOR_SECONDS, _NEW_BELOW_USERS = 30 * 86_400, 20
_POPULAR_SHARE = 0.01
_LONG_AGO = -1e13


class Catalogue:
    """Indexed by the scorer's rows. One thread changes it while others read."""

    def __init__(self, db: Database, instance: str, trained: DataCounts, scorer: Scorer) -> None:
        self._db, self.instance, self._scorer = db, instance, scorer
        keys = scorer.model.items.keys
        self.revision = -1
        self.options = OptionReader(Names({}, set(), {}))
        self._trained_at, self._arrivals = trained.revision, ArrivalReader(db)
        self._written = trained.ratings_written + trained.events_written
        self.ids = [""] * scorer.size
        self.titles: list[str | None] = [None] * scorer.size
        self.shelves = Shelves()
        self.row_of_id: dict[str, int] = {}
        self.row_of_key = np.full(keys.max() + 1, scorer.unknown_item, np.int32)
        self.row_of_key[keys] = np.arange(len(keys))
        self._new_keys: list[int] = [*keys[scorer.model.items.rated_items :].tolist(), 0]
        """From the first such row on. 0 stands for the unknown item."""
        self._estimated_at = 0
        users = (
            scorer.model.debuts.users
            if len(scorer.model.debuts.users)
            else scorer.model.rating.items["count"][: len(keys)]
        )
        self._popular = pack(users >= max(np.quantile(users, 1 - _POPULAR_SHARE), 1))
        self._changing = threading.Lock()
        self._catch_up_on_items(0)

    def catch_up(self, moment: Moment) -> None:
        """Bring the items, the scale and the trends up to at least this moment."""
        self._require_instance(moment.instance)
        self._catch_up_on_items(moment.catalogue_revision)
        if moment.written > self._written:
            with self._changing:
                packed = self._arrivals.read(self.instance, self._written, moment.written)
                arrivals = np.frombuffer(packed, ARRIVAL)
                arrivals["item"] = self.row_of_key[arrivals["item"]]
                self._scorer.trends.observe(arrivals, self._scorer.scale)
                self._written = max(self._written, moment.written)

    def _require_instance(self, instance: str) -> None:
        if instance != self.instance:
            raise StoreReplaced

    def _catch_up_on_items(self, revision: int) -> None:
        if revision <= self.revision:
            return
        with self._changing:
            if revision <= self.revision:
                return
            state, changed, names = items_changed_since(self._db, self.revision, self._trained_at)
            self._require_instance(state.instance)
            self._apply(changed)
            if names:
                self.options = OptionReader(names)
            if state.scale != self._scorer.scale:
                self._scorer.set_scale(state.scale)
            self.revision = state.catalogue_revision

    def update_new_items(self, histories: Callable[[Sequence[str]], list[History]]) -> None:
        """Re-estimate the items that training saw nobody choose."""
        state, new_items = get_state(self._db), self._scorer.new_items
        written = state.ratings_written + state.events_written
        self.catch_up(Moment(state.instance, state.catalogue_revision, written))
        first = self._scorer.model.items.rated_items
        fans = {
            row: histories(users_of(self._db, self._new_keys[row - first], MOST_FANS))
            for row in new_items.gaining_fans()
        }
        with self._changing:
            new_items.set_fans(fans, self._scorer.model.site.established)
        if state.revision == self._estimated_at or self._scorer.model.rating.is_blank:
            return
        established = self._scorer.model.rating.established
        found = rating_totals(self._db, list(self._new_keys), established)
        keys, is_established, counts, sums = (
            np.array(list(map(tuple, found)), float).reshape(-1, 4).T
        )
        totals = trusted_totals(self.row_of_key[keys.astype(int)], is_established > 0, counts, sums)
        with self._changing:
            new_items.rate(totals)
        self._estimated_at = state.revision

    def survey(self, rows: Ints) -> tuple[Ints, int, int]:
        """These rows' keys, and how many of them are among the most popular, and are new."""
        trained = self._scorer.model.items
        keys = trained.keys.take(rows, mode="clip")
        later = np.flatnonzero(rows >= len(trained.keys))
        keys[later] = [self._new_keys[row - trained.rated_items] for row in rows[later].tolist()]
        popular, new = (
            int(flags_of(each, rows).sum()) for each in (self._popular, self.shelves.new)
        )
        return keys, popular, new

    def rows_of(self, ids: Iterable[str]) -> Ints:
        """The rows of those ids that are known."""
        return np.array([row for row in map(self.row_of_id.get, ids) if row is not None], np.int32)

    def _apply(self, changed: Sequence[Any]) -> None:
        """Take rows of the items' table. A deleted item has no id."""
        self._make_rows(changed)
        rows = self.row_of_key[[item.key for item in changed]].tolist()
        shelved, described, terms = {}, {}, {}
        for row, item in zip(rows, changed, strict=True):
            key, name, title, genres, hidden, revision, added_at, attributes, created_at, text = (
                item
            )
            if row == self._scorer.unknown_item:
                continue
            if name is None:
                if self.row_of_id.get(self.ids[row]) == row:
                    del self.row_of_id[self.ids[row]]
                shelved[row] = Shelved(False, {}, _LONG_AGO)
                continue
            self.ids[row], self.titles[row], self.row_of_id[name] = name, title, row
            if row >= self._scorer.model.items.rated_items:
                described[row] = genres or []
            if revision > self._trained_at:
                terms[row] = item_terms(title, genres or (), text, attributes)
            tested = dict(attributes or ())
            if genres:
                tested[GENRE] = genres
            if added_at is not None:
                tested[ADDED_AT] = added_at
            shelved[row] = Shelved(not hidden, tested, *self._age(row, key, added_at, created_at))
        self._scorer.new_items.describe(described)
        if terms:
            self._scorer.content.set_terms(terms)
        self.shelves.place(shelved)

    def _age(
        self, row: int, key: int, added_at: float | None, created_at: float | None
    ) -> tuple[float, bool]:
        """An item's date, and whether it is new. The undated go in the order they were stored."""
        model, date = self._scorer.model, added_at
        first, users = UNDATED, 0
        if row < len(model.debuts.times):
            first, users = model.debuts.times.item(row), model.debuts.users.item(row)
        if date is None:
            known = [at for at in (first, created_at) if at is not None and at > UNDATED]
            date = min(known, default=_LONG_AGO + 1000 * key)
        is_recent = date > max(model.trends.horizon, 0) - _NEW_FOR_SECONDS
        return date, row >= model.items.rated_items or (is_recent and users < _NEW_BELOW_USERS)

    def _make_rows(self, changed: Sequence[Any]) -> None:
        unknown, known = self._scorer.unknown_item, len(self.row_of_key)
        row_of_key = with_room(self.row_of_key, max((i.key for i in changed), default=0) + 1)
        row_of_key[known:] = unknown
        added = {
            key: genres or []
            for key, item, _, genres, *_ in changed
            if item is not None and row_of_key[key] == unknown
        }
        if added:
            self.ids += [""] * len(added)
            self.titles += [None] * len(added)
            row_of_key[list(added)] = self._scorer.new_items.add(list(added.values()))
            self._new_keys += added
        self.row_of_key = row_of_key
