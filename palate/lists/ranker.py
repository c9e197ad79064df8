"""The ranker: a small network that has learned what each signal is worth on this site."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Records, brief_kernel, f32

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
        return self.forward(standardise(features, self.scaling))[0]

    def forward(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The scores, and the hidden layer."""
        layer = self.hidden @ inputs
        return _finish(layer, self.biases, self.output, self.direct, inputs), layer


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
def _finish(
    layer: Floats, biases: Floats, output: Floats, direct: Floats, inputs: Floats
) -> Floats:
    scores = np.zeros(layer.shape[1], np.float32)
    for unit in range(len(layer)):
        own, bias, weight = layer[unit], biases[unit], output[unit]
        for j in range(len(own)):
            own[j] = max(own[j] + bias, f32(0))
            scores[j] += weight * own[j]
    for n in range(len(inputs)):
        own, weight = inputs[n], direct[n]
        for j in range(len(own)):
            scores[j] += weight * own[j]
    return scores
