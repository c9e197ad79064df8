"""Average the sampler's states into one served model."""

from typing import Any

import numpy as np

from palate.kernels.compile import Floats
from palate_trainer.models.bayes.side import Side

# The sampler's own ratings pulled each item toward its raters, so its plain variance overstates
# its uncertainty and the prior understates its strength. Both were set on held-out training data.
_ITEM_UNCERTAINTY = 0.8
_PRIOR_STRENGTH = 1.15


class Average:
    """Any rotation of the factors fits equally well and the chain drifts among them, so each state
    is first turned to face the running mean. Items count by their conditional means, which are
    less noisy than their draws."""

    def __init__(self, users: Side, items: Side) -> None:
        self._users, self._items = users, items
        self._sums: dict[Any, Any] = {}
        self._count = 0
        self._weights = items.counts.astype(np.float32)[:, None]
        self._raters = np.count_nonzero(users.counts)

    def add(self, tau: float) -> None:
        users, items = self._users, self._items
        turn = np.eye(items.rows.shape[1], dtype=np.float32)
        if self._count:
            factors = np.ix_(items.used[:-1], items.used[:-1])
            left, _, right = np.linalg.svd(
                ((items.means * self._weights).T @ self._sums["items"])[factors]
            )
            turn[factors] = left @ right
        # Users' second moments, with the bias column as the 1 that an item's bias multiplies.
        moments = users.rows.T @ users.rows / np.float32(self._raters)
        moments[-1], moments[:, -1], moments[-1, -1] = 0, 0, 1
        state: dict[Any, Any] = {
            "items": items.means @ turn,
            "item squares": np.einsum("ij,ij->i", items.rows @ moments, items.rows),
            "moments": turn.T @ moments @ turn,
            "covariance": turn.T @ users.widened(np.linalg.inv(users.precision), 1) @ turn,
            "item prior variance": np.sum(
                items.widened(np.linalg.inv(items.precision), 0) * moments
            ),
            "precision": np.float32(tau) * items.noise_factors,
            **{kind: kind.effects @ turn for kind in (*users.features, *items.features[1:])},
        }
        for name, value in state.items():
            self._sums[name] = self._sums.get(name, 0) + value
        self._count += 1

    def __getitem__(self, name: Any) -> Floats:
        return np.asarray(self._sums[name] / self._count, np.float32)

    def prior_precision(self) -> Floats:
        return (_PRIOR_STRENGTH * np.linalg.inv(self["covariance"])).astype(np.float32)

    def item_variance(self) -> Floats:
        """How much each item's score varies among the states, for a typical user."""
        items = self["items"]
        variance = self["item squares"] - np.einsum("ij,ij->i", items @ self["moments"], items)
        return np.where(self._items.counts, np.maximum(variance, 0), self["item prior variance"])

    def item_covariance(self) -> Floats:
        """The covariance of an item's factors that adds one unit to its variance."""
        factors = np.ix_(self._items.used[:-1], self._items.used[:-1])
        covariance = np.zeros_like(self["moments"])
        size = len(self._items.used)
        # With fewer users than factors, the moments alone have no inverse.
        moments = self["moments"][factors] + 0.1 * self["covariance"][factors]
        covariance[factors] = _ITEM_UNCERTAINTY * np.linalg.inv(moments) / size
        return covariance
