"""A model in use: its signals, over its own items and those added since."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from palate.artefacts.model import Model
from palate.contract.schemas import Basis
from palate.kernels.compile import Ints, Records
from palate.scale import Scale
from palate.signals.groups import group_rows
from palate.signals.history import NO_ROWS, History
from palate.signals.new_items import NewItems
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
        self.new_items = NewItems(model.items, self.rating, self.picks)
        self.set_scale(scale)
        self.unknown_item = self.new_items.add([[]])[0]

    @property
    def size(self) -> int:
        return self.new_items.size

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
