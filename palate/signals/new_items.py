"""Items that training saw no ratings of. Their genres and their ratings since stand in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from palate.signals.items import Items, genre_mark
from palate.signals.picks import PickSignal
from palate.signals.rating.signal import RatingSignal

_UNRATED = (0.0, 0.0)


class NewItems:
    """Each change costs only as much as the items that it touches."""

    def __init__(self, known: Items, rating: RatingSignal, picks: PickSignal) -> None:
        self._known, self._signals = known, (rating, picks)
        self.size = len(known.keys)
        """The number of rows, old and new."""
        self.edition = 0
        """Rises when an estimate changes."""
        self._genres: dict[int, Sequence[str]] = {}
        """Of the rows for which training's own estimate is missing or out of date."""
        self._totals: Mapping[int, tuple[float, float]] = {}
        self._as_trained: dict[int, list[Any]] = {}
        self._marks = dict(enumerate(known.genre_marks.tolist(), known.rated_items))

    def add(self, genres: Sequence[Sequence[str]]) -> list[int]:
        rows = list(range(self.size, self.size + len(genres)))
        for signal in self._signals:
            signal.make_room(self.size + len(rows))
        self._genres.update(zip(rows, genres, strict=True))
        self._estimate(rows)
        self.size += len(rows)
        return rows

    def describe(self, genres: Mapping[int, Sequence[str]]) -> None:
        changed = []
        for row, names in genres.items():
            before = self._genres.get(row)
            # An artefact without marks is taken to know the genres that are stored as it loads.
            mark = genre_mark(names)
            if row < len(self._known.keys) and self._marks.setdefault(row, mark) == mark:
                self._genres.pop(row, None)
            else:
                self._genres[row] = names
            if self._genres.get(row) != before:
                changed.append(row)
        self._estimate(changed)
        self.edition += bool(changed)

    def rate(self, totals: Mapping[int, tuple[float, float]]) -> None:
        """Give (count, mean) for every one of these items that has ratings now."""
        changed = list({row for row, _ in totals.items() ^ self._totals.items()})
        self._totals = totals
        self._estimate(changed)
        self.edition += bool(changed)

    def _estimate(self, rows: list[int]) -> None:
        if not rows:
            return
        genres = [self._genres.get(row, ()) for row in rows]
        tables = [table for signal in self._signals for table in signal.per_item]
        estimates = [table for signal in self._signals for table in signal.from_genres(genres)]
        for place, row in enumerate(rows):
            if row < len(self._known.keys):
                trained = self._as_trained.setdefault(row, [table[row].copy() for table in tables])
                if row not in self._genres:
                    for estimate, values in zip(estimates, trained, strict=True):
                        estimate[place] = values
        counts, means = np.array([self._totals.get(row, _UNRATED) for row in rows]).T
        rating, picks = self._signals
        factors, rated, vectors, picked = estimates
        rating.add_ratings(factors, rated, counts, means)
        picks.add_ratings(vectors, picked, counts)
        for table, estimate in zip(tables, estimates, strict=True):
            table[rows] = estimate
