"""What comes after what, smoothed: a low-rank copy of those counts also knows unseen pairs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Ints, step
from palate.kernels.linear import add_row, four_dots
from palate.kernels.spread import READINGS
from palate.signals.signal import Profile, Signal, Sources, weighted_products, weights_by_item


@dataclass(frozen=True)
class Flow(Part):
    """How strongly b follows a is sources[a] · targets[b]. Other items get the last row, 0."""

    sources: Floats
    targets: Floats

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros((1, 0), np.float32), np.zeros((1, 0), np.float32))


_View = tuple[Ints, Floats, Floats, Floats]


class FlowSignal(Signal):
    FEATURES = ("flow last", "flow recent", "flow long")

    def __init__(self, model: Flow) -> None:
        self._sources, self._targets = model.sources, model.targets

    def view(self, user: Profile, at: float) -> _View:
        return user.history.latest, user.history.readings, self._sources, self._targets


@step
def describe(view: _View, rows: Ints, out: Floats) -> None:
    latest, readings, sources, targets = view
    other, vectors = len(sources) - 1, np.zeros((4, sources.shape[1]), np.float32)
    for reading in range(READINGS):
        vector = vectors[reading]
        for place, row in enumerate(latest):
            if readings[place, reading]:
                add_row(vector, readings[place, reading], sources, min(row, other))
    for j, row in enumerate(rows):
        out[0, j], out[1, j], out[2, j], _ = four_dots(targets, min(row, other), vectors, 0)


@step
def credit(view: _View, history: Sources, rows: Ints, out: Floats) -> None:
    latest, _, sources, targets = view
    weights = weights_by_item(history, len(latest))
    weighted_products(targets, rows, sources, history[0], weights, out)
