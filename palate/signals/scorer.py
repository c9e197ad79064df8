"""A model in use: its signals, over its own items and those added since."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from palate.artefacts.model import Model
from palate.contract.schemas import Basis
from palate.kernels.compile import Ints, Records
from palate.scale import Scale
from palate.signals.groups import group_rows
from palate.signals.history import NO_ROWS, History
from palate.signals.picks import PickSignal, UserPicks
from palate.signals.rating.signal import RatingSignal, UserFactors


class Profile(NamedTuple):
    """A user's history, and what each signal has made of it."""

    history: History
    basis: Basis
    rating: UserFactors
    picks: UserPicks


class Scorer:
    """The API and every evaluation score through this. One thread at a time may change it."""

    def __init__(self, model: Model, scale: Scale) -> None:
        self.model = model
        self.rating = RatingSignal(model.rating, model.items, scale)
        self.picks = PickSignal(model.picks, model.items, scale)
        self.size = len(model.items.keys)
        self._before_ratings: dict[int, tuple[Any, ...]] = {}
        self.set_scale(scale)
        self.unknown_item = self.add_items([[]])[0]

    def set_scale(self, scale: Scale) -> None:
        self.rating.set_scale(scale)
        self.picks.set_scale(scale)
        self.scale = scale
        self.stranger = self.profile(NO_ROWS, np.empty(0), None)

    def profile(
        self, rows: Ints, ratings: np.ndarray, attributes: Mapping[str, Any] | None
    ) -> Profile:
        groups = NO_ROWS
        if attributes:
            groups = np.array(group_rows(self.model.groups.groupings, attributes), np.int32)
        order = rows.argsort()
        ratings = ratings[order]
        liked = self.scale.is_liked(ratings)
        history = History(rows[order], ratings.astype(float, copy=False), liked, groups)
        basis: Basis = "ratings" if len(rows) else "attributes" if len(groups) else "popularity"
        return Profile(history, basis, self.rating.read(history), self.picks.read(history))

    def predict(self, profile: Profile, rows: Ints) -> Records:
        return self.rating.predict(profile.rating, rows)

    def add_items(self, genres: Sequence[Sequence[str]]) -> list[int]:
        rows = list(range(self.size, self.size + len(genres)))
        self.set_genres(rows, genres)
        self.size += len(rows)
        return rows

    def set_genres(self, rows: list[int], genres: Sequence[Sequence[str]]) -> None:
        """Estimate these added items afresh, as if they had no ratings."""
        self.rating.set_genres(rows, genres)
        self.picks.set_genres(rows, genres)
        for row in rows:
            self._before_ratings.pop(row, None)

    def set_ratings(self, totals: Mapping[int, tuple[int, float]]) -> None:
        """Give (count, mean) for each row that was unrated at training and is rated now."""
        before = self._before_ratings
        fresh = np.array([row for row in totals if row not in before], np.int32)
        tables = self.rating.items, self.picks.vectors, self.picks.items
        estimates = self.predict(self.stranger, fresh)["rating"], *(each[fresh] for each in tables)
        before.update(zip(fresh.tolist(), zip(*estimates, strict=True), strict=True))
        if rows := list(before):
            predicted, rated, vectors, picked = map(np.array, zip(*before.values(), strict=True))
            counts, means = np.array([totals.get(row, (0, 0.0)) for row in rows]).T
            self.rating.set_ratings(rows, rated, counts, means - predicted)
            self.picks.set_ratings(rows, vectors, picked, counts)
