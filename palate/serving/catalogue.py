"""The items as one worker knows them, kept in step with the database by revision."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from palate.kernels.compile import Flags, Ints
from palate.scoring.scorer import Eligible, Scorer

_CLOSED = 0
_REMEMBERED_FILTERS = 64


class Catalogue:
    """Indexed by the scorer's rows. One thread changes it while others read.

    Items with the same genres share a shelf, so a genre filter is a short list of flags whatever
    the number of items. Hidden and deleted items sit on a shelf that is never open.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        keys = scorer.model.item_keys
        self.ids = [""] * scorer.size
        self.titles: list[str | None] = [None] * scorer.size
        self.row_of_id: dict[str, int] = {}
        self.row_of_key = np.full(keys.max() + 1, scorer.unknown_item, np.int32)
        self.row_of_key[keys] = np.arange(len(keys))
        self.unrated_keys: list[int] = keys[scorer.model.rated_items :].tolist()
        self._shelves: dict[frozenset[str], int] = {}
        self._shelves_of_genre: dict[str, list[int]] = {}
        self._added_genres: dict[int, list[str]] = {}
        self._view: tuple[Ints, int, dict[tuple[str, ...], Eligible]]
        self._view = np.full(scorer.size, _CLOSED, np.int32), 1, {}

    def apply(self, changed: Sequence[Any]) -> None:
        """Take rows of (key, id, title, genres, hidden). A deleted item has no id."""
        self._make_rows(changed)
        shelf_of_row = np.pad(self._view[0], (0, self._scorer.size - len(self._view[0])))
        rows = self.row_of_key[[key for key, *_ in changed]].tolist()
        for row, (_, item, title, genres, hidden) in zip(rows, changed, strict=True):
            if row == self._scorer.unknown_item:
                continue
            if item is None:
                if self.row_of_id.get(self.ids[row]) == row:
                    del self.row_of_id[self.ids[row]]
            else:
                self.ids[row], self.titles[row], self.row_of_id[item] = item, title, row
                if row in self._added_genres and self._added_genres[row] != (genres or []):
                    self._added_genres[row] = genres or []
                    self._scorer.set_genres([row], [genres or []])
            shelf_of_row[row] = _CLOSED if hidden or item is None else self._shelf(genres or ())
        # Swapped in whole, so that a reader's flags always cover the shelves that it sees.
        self._view = shelf_of_row, len(self._shelves) + 1, {}

    def eligible(self, genres: Sequence[str], candidates: Iterable[str] | None = None) -> Eligible:
        """Visible items with any of these genres, in any letter case."""
        shelf_of_row, shelves, remembered = self._view
        found = remembered.get(wanted := tuple(genres))
        if found is None:
            if len(remembered) >= _REMEMBERED_FILTERS:
                remembered.clear()
            found = remembered[wanted] = Eligible(shelf_of_row, self._open(genres, shelves))
        if candidates is None:
            return found
        rows = self.rows_of(candidates)
        rows = rows[rows < len(shelf_of_row)]
        narrowed = np.full(len(shelf_of_row), _CLOSED, np.int32)
        narrowed[rows] = shelf_of_row[rows]
        return Eligible(narrowed, found.open_shelves)

    def rows_of(self, ids: Iterable[str]) -> Ints:
        """The rows of those ids that are known."""
        return np.array([row for row in map(self.row_of_id.get, ids) if row is not None], np.int32)

    def _open(self, genres: Sequence[str], shelves: int) -> Flags:
        flags = np.full(shelves, not genres)
        for genre in genres:
            flags[[s for s in self._shelves_of_genre.get(genre.casefold(), ()) if s < shelves]] = (
                True
            )
        flags[_CLOSED] = False
        return flags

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
        rows = self._scorer.add_items(list(added.values()))
        self._added_genres.update(zip(rows, added.values(), strict=True))
        self.unrated_keys += added
        row_of_key[list(added)] = rows
        self.row_of_key = row_of_key

    def _shelf(self, genres: Iterable[str]) -> int:
        names = frozenset(map(str.casefold, genres))
        if names not in self._shelves:
            self._shelves[names] = len(self._shelves) + 1
            for name in names:
                self._shelves_of_genre.setdefault(name, []).append(self._shelves[names])
        return self._shelves[names]
