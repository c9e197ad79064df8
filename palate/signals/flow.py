"""What comes after what, smoothed: a low-rank copy of those counts also knows unseen pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Ints, brief_kernel
from palate.kernels.linear import add_row, dot
from palate.kernels.spread import READINGS
from palate.signals.signal import Profile, Signal, weighted_products, weights_by_item


@dataclass(frozen=True)
class Flow(Part):
    """How strongly b follows a is sources[a] · targets[b]. Other items get the last row, 0."""

    sources: Floats
    targets: Floats

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros((1, 0), np.float32), np.zeros((1, 0), np.float32))


class FlowSignal(Signal):
    FEATURES = ("flow last", "flow recent", "flow long")

    def __init__(self, model: Flow) -> None:
        self._sources, self._targets = model.sources, model.targets

    def describe(self, view: Profile, rows: Ints, out: Floats) -> None:
        _describe(
            view.history.latest, view.history.readings, self._sources, self._targets, rows, out
        )

    def credit(self, user: Profile, sources: Ints, shares: Floats, rows: Ints) -> Floats:
        weights = weights_by_item(user.history, sources, len(user.history.latest))
        return weighted_products(self._targets, rows, self._sources, sources, weights)


@brief_kernel
def _describe(
    latest: Ints, readings: Floats, sources: Floats, targets: Floats, rows: Ints, out: Floats
) -> None:
    other = len(sources) - 1
    for reading in range(READINGS):
        vector = np.zeros(sources.shape[1], np.float32)
        for place, row in enumerate(latest):
            if readings[place, reading]:
                add_row(vector, readings[place, reading], sources, min(row, other))
        for j, row in enumerate(rows):
            out[reading, j] = dot(targets, min(row, other), vector)
