"""Where the latent scale is cut into rating levels."""

import numpy as np
from scipy.special import ndtr, ndtri

from palate.kernels.compile import Floats
from palate.signals.rating.link import FAR
from palate_trainer.data.dataset import Dataset
from palate_trainer.models.bayes.side import Side

_SAMPLE = 30_000


class Cuts:
    """They start where a standard normal gives each level its share, and are fitted in burn-in.

    Gibbs steps would move them only a hair a sweep, so they take Newton steps on a sample instead.
    """

    def __init__(self, data: Dataset, levels: np.ndarray, rng: np.random.Generator) -> None:
        counts = data.levels.counts
        self.values = ndtri(np.cumsum(counts + 0.5)[:-1] / (counts + 0.5).sum())
        chosen = np.sort(rng.choice(data.size, min(data.size, _SAMPLE), replace=False))
        self._users = np.searchsorted(data.by_user.starts, chosen, side="right") - 1
        self._items, self._levels = data.by_user.columns[chosen], levels[chosen]

    @property
    def bounds(self) -> Floats:
        """Levels × (low, high)."""
        return np.stack([np.r_[-FAR, self.values], np.r_[self.values, FAR]], 1).astype(np.float32)

    def improve(self, users: Side, items: Side, tau: float) -> None:
        if len(self.values) < 3:
            return  # The biases and τ can already place two cuts anywhere.
        x, y = users.rows[self._users], items.rows[self._items]
        scores = np.einsum("ij,ij->i", x[:, :-1], y[:, :-1]) + x[:, -1] + y[:, -1]
        roots = np.sqrt(tau * users.noise_factors[self._users] * items.noise_factors[self._items])
        ends = (self.bounds[self._levels].astype(float) - scores[:, None]) * roots[:, None]
        mass = np.maximum(ndtr(ends[:, 1]) - ndtr(ends[:, 0]), 1e-6)
        low, high = np.exp(-(ends.T**2) / 2) * roots / mass / np.sqrt(2 * np.pi)

        def by_level(terms: np.ndarray) -> np.ndarray:
            return np.bincount(self._levels, terms, len(self.values) + 1)

        gradient = by_level(high)[:-1] - by_level(low)[1:]
        coupling = np.diag(by_level(low * high)[1:-1], 1)
        information = np.diag(by_level(high**2)[:-1] + by_level(low**2)[1:] + 10)
        moved = self.values + 0.7 * np.linalg.solve(information - coupling - coupling.T, gradient)
        # No level may close up, and the outer cuts stay put so that the scale cannot drift.
        gaps = np.maximum(np.diff(moved), 0.7 * np.diff(self.values))
        span = self.values[-1] - self.values[0]
        self.values = self.values[0] + np.r_[0, np.cumsum(gaps)] * span / gaps.sum()
