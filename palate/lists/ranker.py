"""The ranker: a small network that has learned what each signal is worth on this site."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Records, brief_kernel, f32
from palate.kernels.lanes import LANES, load, positive_part, splat, splat_at, store

_NO_LAYER = np.empty((0, 0), np.float32)
SCALING = np.dtype([(name, "f4") for name in ("per_typical", "low", "high", "mean", "per_std")])
"""How a feature becomes an input: compressed, held to the range seen in training, standardised."""


@dataclass(frozen=True)
class Ranker(Part):
    """score = output · relu(hidden × inputs + biases) + direct · inputs"""

    features: list[str]
    scaling: Records
    hidden: Floats
    biases: Floats
    output: Floats
    direct: Floats
    needs_history: bool
    """It was taught without strangers, and so leaves them to P(pick) × P(like)."""

    @classmethod
    def blank(cls) -> Self:
        """For too little data to learn from. Lists are then by P(pick) × P(like)."""
        none = np.zeros(0, np.float32)
        return cls([], np.zeros(0, SCALING), np.zeros((0, 0), np.float32), none, none, none, True)

    def for_features(self, names: list[str]) -> Self:
        """With its inputs in this order. One that it was not taught counts for nothing."""
        if not self.features or names == self.features:
            return self
        places = [self.features.index(name) if name in self.features else -1 for name in names]
        return replace(
            self,
            features=names,
            scaling=np.append(self.scaling, np.zeros(1, SCALING))[places],
            hidden=np.ascontiguousarray(self.hidden[:, places]),
            direct=self.direct[places],
        )

    def can_rank(self, history_items: int) -> bool:
        return bool(self.features) and (history_items > 0 or not self.needs_history)

    def score(self, features: Floats) -> Floats:
        """Of each column of features × candidates."""
        return self.forward(standardise(features, self.scaling))

    def forward(self, inputs: Floats, layer: Floats = _NO_LAYER) -> Floats:
        """The scores. Fills the hidden layer, units × candidates, if one is given."""
        return _forward(inputs, self.hidden, self.biases, self.output, self.direct, layer)


@brief_kernel
def standardise(features: Floats, scaling: Records) -> Floats:
    """Compressed by about log₂(1 + size), which a float's own bits give for nothing."""
    inputs = np.empty_like(features)
    grown = np.empty(features.shape[1], np.float32)
    bits = grown.view(np.int32)
    for n, rule in enumerate(scaling):
        raw, own = features[n], inputs[n]
        per_typical, low, high = rule.per_typical, rule.low, rule.high
        mean, per_std = rule.mean, rule.per_std
        for j in range(len(raw)):
            grown[j] = f32(1) + abs(raw[j]) * per_typical
        for j in range(len(raw)):
            size = f32(bits[j]) * f32(2.0**-23) - f32(127)
            own[j] = (min(max(size if raw[j] >= 0 else -size, low), high) - mean) * per_std
    return inputs


@brief_kernel
def _forward(
    inputs: Floats, hidden: Floats, biases: Floats, output: Floats, direct: Floats, layer: Floats
) -> Floats:
    """Eight candidates by eight units at a time, which stay in registers."""
    width, size = inputs.shape
    scores, tile = np.empty(size + LANES, np.float32), np.zeros((width, LANES), np.float32)
    units, whole = np.empty((len(hidden), LANES), np.float32), len(hidden) - len(hidden) % 8
    for first in range(0, size, LANES):
        count, sums = min(LANES, size - first), splat(0)
        for n in range(width):
            if count == LANES:
                store(tile, n * LANES, load(inputs, n * size + first))
            else:
                for j in range(count):
                    tile[n, j] = inputs[n, first + j]
            sums = sums + splat_at(direct, n) * load(tile, n * LANES)
        for unit in range(0, whole, 8):
            t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = splat(0)
            for n in range(width):
                own, at = load(tile, n * LANES), unit * width + n
                t0 = t0 + splat_at(hidden, at) * own
                t1 = t1 + splat_at(hidden, at + width) * own
                t2 = t2 + splat_at(hidden, at + 2 * width) * own
                t3 = t3 + splat_at(hidden, at + 3 * width) * own
                t4 = t4 + splat_at(hidden, at + 4 * width) * own
                t5 = t5 + splat_at(hidden, at + 5 * width) * own
                t6 = t6 + splat_at(hidden, at + 6 * width) * own
                t7 = t7 + splat_at(hidden, at + 7 * width) * own
            at = unit
            for product in (t0, t1, t2, t3, t4, t5, t6, t7):
                store(units, at * LANES, product)
                at += 1
        for unit in range(len(hidden)):
            product = load(units, unit * LANES) if unit < whole else splat(0)
            for n in range(0 if unit < whole else width):
                product = product + splat(hidden[unit, n]) * load(tile, n * LANES)
            active = positive_part(product + splat_at(biases, unit))
            store(units, unit * LANES, active)
            sums = sums + splat_at(output, unit) * active
        store(scores, first, sums)
        for unit in range(len(layer)):
            for j in range(count):
                layer[unit, first + j] = units[unit, j]
    return scores[:size]
