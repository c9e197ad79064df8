"""The first stage of a list: which items it may hold."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from palate.kernels.best import is_among
from palate.kernels.compile import Flags, Ints, routine

_CLOSED, _NO_GENRES = 0, 1
_REMEMBERED_FILTERS = 64


class Eligible(NamedTuple):
    """A row is eligible if its shelf is open and it is not in `banned`, which is sorted."""

    shelf_of_row: Ints
    open_shelves: Flags
    banned: Ints


@routine
def is_eligible(row: int, shelf_of_row: Ints, open_shelves: Flags, banned: Ints) -> bool:
    return row < len(shelf_of_row) and open_shelves[shelf_of_row[row]] and not is_among(banned, row)


class Shelves:
    """Items with the same genres share a shelf, so a genre filter is a short list of flags whatever
    the number of items. Hidden and deleted items sit on a shelf that is never open.

    One thread changes it while others read.
    """

    def __init__(self, visible: int = 0) -> None:
        """It starts with this many rows, visible and without genres."""
        self._numbers = {frozenset[str](): _NO_GENRES}
        self._shelves_of_genre: dict[str, list[int]] = {}
        self._view: tuple[Ints, int, dict[tuple[str, ...], Flags]]
        self._view = np.full(visible, _NO_GENRES, np.int32), _NO_GENRES + 1, {}

    def place(self, size: int, genres: Mapping[int, Iterable[str] | None]) -> None:
        """Grow to `size` rows, and give some of them their genres. None hides a row."""
        shelf_of_row = np.pad(self._view[0], (0, size - len(self._view[0])))
        for row, names in genres.items():
            shelf_of_row[row] = _CLOSED if names is None else self._shelf(names)
        # Swapped in whole, so that a reader's flags always cover the shelves that it sees.
        self._view = shelf_of_row, len(self._numbers) + 1, {}

    def show(self, rows: Ints, visible: bool = True) -> None:
        """For a replay, where items come into view one by one and nothing asks for genres."""
        self._view[0][rows] = _NO_GENRES if visible else _CLOSED

    def eligible(self, genres: Sequence[str], only: Ints | None, banned: Ints) -> Eligible:
        """Visible items with any of these genres, in any letter case."""
        shelf_of_row, shelves, remembered = self._view
        flags = remembered.get(wanted := tuple(genres))
        if flags is None:
            if len(remembered) >= _REMEMBERED_FILTERS:
                remembered.clear()
            flags = remembered[wanted] = self._open(genres, shelves)
        if only is not None:
            rows = only[only < len(shelf_of_row)]
            shelf_of_row, whole = np.full_like(shelf_of_row, _CLOSED), shelf_of_row
            shelf_of_row[rows] = whole[rows]
        return Eligible(shelf_of_row, flags, banned)

    def _open(self, genres: Sequence[str], shelves: int) -> Flags:
        flags = np.full(shelves, not genres)
        for genre in genres:
            holding = self._shelves_of_genre.get(genre.casefold(), ())
            flags[[shelf for shelf in holding if shelf < shelves]] = True
        flags[_CLOSED] = False
        return flags

    def _shelf(self, genres: Iterable[str]) -> int:
        names = frozenset(map(str.casefold, genres))
        if names not in self._numbers:
            self._numbers[names] = len(self._numbers) + 1
            for name in names:
                self._shelves_of_genre.setdefault(name, []).append(self._numbers[names])
        return self._numbers[names]
