"""The items that a model has a row for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Ints


@dataclass(frozen=True)
class Items(Part):
    keys: Ints
    """The database's key of each row. Rated items come first, longest pick vector first."""
    rated_items: int
    genres: list[str]

    @cached_property
    def _row_of_genre(self) -> dict[str, int]:
        return {genre: row for row, genre in enumerate(self.genres)}

    def from_genres(self, effects: Floats, genres: Sequence[Sequence[str]]) -> Floats:
        """A vector for each item. `effects` has a row a genre, then one that all items share."""
        vectors = np.tile(effects[-1], (len(genres), 1))
        for vector, names in zip(vectors, genres, strict=True):
            if known := [self._row_of_genre[n] for n in names if n in self._row_of_genre]:
                vector += effects[known].mean(axis=0)
        return vectors
