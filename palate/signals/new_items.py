"""Items that training saw nobody choose. Their genres, and who has chosen them since, stand in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from palate.artefacts.part import with_room
from palate.kernels.compile import Floats
from palate.signals.history import History
from palate.signals.items import Items, genre_mark
from palate.signals.picks import PickSignal
from palate.signals.rating.signal import RatingSignal
from palate.signals.trends import TrendSignal

MOST_FANS = 40
_MOST_AT_A_LOOK = 50
_AT_A_TIME = 5_000
_UNRATED = (0.0, 0.0)
_GROWTH_WORTH_A_LOOK = 1.2


class NewItems:
    """Each change costs only as much as the items that it touches."""

    def __init__(
        self, known: Items, rating: RatingSignal, picks: PickSignal, trends: TrendSignal
    ) -> None:
        self._known, self._signals, self._trends = known, (rating, picks), trends
        self.size = len(known.keys)
        """The number of rows, old and new."""
        self.edition = 0
        """Rises when an estimate changes."""
        self._genres: dict[int, Sequence[str]] = {}
        """Of the rows for which training's own estimate is missing or out of date."""
        self._totals: Mapping[int, tuple[float, float]] = {}
        self._from_fans: dict[int, Floats] = {}
        self._likes_at_last_look = np.zeros(0, np.float32)
        self._as_trained: dict[int, list[Any]] = {}
        self._marks = dict(enumerate(known.genre_marks.tolist(), known.rated_items))

    def add(self, genres: Sequence[Sequence[str]]) -> list[int]:
        rows = list(range(self.size, self.size + len(genres)))
        for signal in (*self._signals, self._trends):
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

    def gaining_fans(self) -> list[int]:
        """The rows whose likes from established users have grown enough for `set_fans`."""
        likes = self._likes()[self._known.rated_items : self.size]
        before = self._likes_at_last_look = with_room(self._likes_at_last_look, len(likes))
        grown = np.flatnonzero(likes > _GROWTH_WORTH_A_LOOK * before[: len(likes)] + 1)
        grown = grown[np.argsort(-likes[grown], kind="stable")[:_MOST_AT_A_LOOK]]
        before[grown] = likes[grown]
        rows: list[int] = (grown + self._known.rated_items).tolist()
        return rows

    def set_fans(self, users: Mapping[int, Sequence[History]], established: int) -> None:
        """Give, for each row, the histories of up to MOST_FANS users who have touched it."""
        for row, histories in users.items():
            fans = [each for each in histories if each.items >= established and each.likes(row)]
            more = max(self._likes()[row] / max(len(fans), 1), 1)
            self._from_fans[row] = self._signals[1].from_fans(fans) * more
        self._estimate(list(users))
        self.edition += bool(users)

    def _likes(self) -> Floats:
        likes: Floats = self._trends.both[1].tallies["counts"][:, -1]
        return likes

    def _estimate(self, rows: list[int]) -> None:
        for first in range(0, len(rows), _AT_A_TIME):
            self._estimate_some(rows[first : first + _AT_A_TIME])

    def _estimate_some(self, rows: list[int]) -> None:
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
        from_fans = np.zeros_like(vectors)
        for place, row in enumerate(rows):
            if row in self._from_fans:
                from_fans[place] = self._from_fans[row]
        picks.add_activity(vectors, picked, np.maximum(counts, self._likes()[rows]), from_fans)
        for table, estimate in zip(tables, estimates, strict=True):
            table[rows] = estimate
