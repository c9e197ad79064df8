"""The items that a model has a row for."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palate.artefacts.part import Part, Stored
from palate.kernels.compile import Floats, Ints, Longs


def genre_mark(genres: Sequence[str]) -> int:
    return zlib.crc32("\0".join(sorted(set(map(str.casefold, genres)))).encode())


def _without_marks(stored: Stored) -> Stored:
    return stored | {"genre_marks": np.empty(0, np.int64)}


@dataclass(frozen=True)
class Items(Part):
    UPGRADES = (_without_marks,)

    keys: Ints
    """The database's key of each row. Rated items come first, longest pick vector first."""
    rated_items: int
    genres: list[str]
    genre_marks: Longs
    """For each unrated row, by which a server sees that its genres have changed since."""

    @cached_property
    def _row_of_genre(self) -> dict[str, int]:
        return {genre.casefold(): row for row, genre in enumerate(self.genres)}

    def from_genres(self, effects: Floats, genres: Sequence[Sequence[str]]) -> Floats:
        """A vector for each item. `effects` has a row a genre, then one that all items share."""
        vectors = np.tile(effects[-1], (len(genres), 1))
        for vector, names in zip(vectors, genres, strict=True):
            folded = dict.fromkeys(map(str.casefold, names))
            if known := [self._row_of_genre[n] for n in folded if n in self._row_of_genre]:
                vector += effects[known].mean(axis=0)
        return vectors
