"""A model in use: its signals, over its own items and those added since."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from palate.activity import RATING
from palate.artefacts.model import Model
from palate.contract.names import Basis
from palate.kernels.compile import Ints, Records
from palate.scale import Scale
from palate.signals.content import ContentSignal
from palate.signals.flow import FlowSignal
from palate.signals.groups import group_rows
from palate.signals.history import NO_PAST, NO_ROWS, History, Past, Rated, read_history
from palate.signals.liking import Liking
from palate.signals.new_items import NewItems
from palate.signals.own import OwnSignal
from palate.signals.picks import PickSignal
from palate.signals.rating.drift import NO_DRIFT, as_of, read_drift
from palate.signals.rating.signal import RatingSignal, UserFactors
from palate.signals.sequence import After, Before
from palate.signals.signal import Profile, Signal
from palate.signals.taste import Taste
from palate.signals.trends import TrendSignal


class Scorer:
    """The API, training and evaluation score through this. One thread at a time may change it."""

    def __init__(self, model: Model, scale: Scale) -> None:
        self.model = model
        self.rating = RatingSignal(model.rating, model.items, scale)
        self.picks = PickSignal(model.picks, model.items)
        self.content = ContentSignal(model.content, len(model.items.keys))
        self.trends = TrendSignal(model.trends, len(model.items.keys), model.site.established)
        self.after, self.before = After(model.after), Before(model.before)
        # What the ranker hears from, in the order that `lists/pool.py` takes them.
        self.signals: list[Signal] = [
            Taste(self.picks),
            Liking(self.rating),
            self.after,
            self.before,
            FlowSignal(model.flow),
            self.content,
            self.trends,
            OwnSignal(model.site),
        ]
        self.features = [name for signal in self.signals for name in signal.FEATURES]
        self.feature_starts = np.cumsum([0, *(len(signal.FEATURES) for signal in self.signals)])
        self.ranker = model.ranker.for_features(self.features)
        self.new_items = NewItems(model.items, self.rating, self.picks, self.trends)
        self.set_scale(scale)
        self.unknown_item = self.new_items.add([[]])[0]

    @property
    def size(self) -> int:
        return self.new_items.size

    def set_scale(self, scale: Scale) -> None:
        self.rating.set_scale(scale)
        self.scale = scale
        self.stranger = self.profile(NO_PAST, None)

    def groups(self, attributes: Mapping[str, Any] | None) -> Ints:
        if not attributes:
            return NO_ROWS
        return np.array(group_rows(self.model.groups.groupings, attributes), np.int32)

    def history(self, past: Past) -> History:
        return read_history(past, self.scale, self.model.site.type_weights)

    def profile(self, past: Past, attributes: Mapping[str, Any] | None) -> Profile:
        history, groups = self.history(past), self.groups(attributes)
        is_rated = history.touched["kind"] == RATING
        rated = Rated(history.touched["row"][is_rated], history.touched["rating"][is_rated], groups)
        basis: Basis = "attributes" if len(groups) else "popularity"
        if history.items:
            basis = "ratings" if len(rated.rows) else "events"
        factors, drift = self.rating.stranger, NO_DRIFT
        if len(rated.rows) or len(groups):
            factors = self.rating.read(rated)
            if len(self.model.rating.drift):
                drift = read_drift(self.rating, factors, history)
        return Profile(history, rated, basis, factors, drift, self.picks.read(history, groups))

    def factors(self, user: Profile, at: float) -> UserFactors:
        return as_of(self.rating, user.rating, user.drift, at)

    def predict(self, user: Profile, rows: Ints, at: float = np.inf) -> Records:
        return self.rating.predict(self.factors(user, at), rows)
