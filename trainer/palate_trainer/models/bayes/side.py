"""One side of the Gibbs sampler: all the users, or all the items, with their prior.

A row is drawn from N(Wᵀf, Λ⁻¹), where f are its features. Λ has a Wishart prior. Each row of W has
the prior N(0, (λΛ)⁻¹), with a Gamma prior on the λ of each kind of feature, so a kind that
predicts nothing fades by itself.
"""

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats
from palate.kernels.lanes import padded, width_of
from palate.signals.rating.fold_in import NOISE_PRIOR
from palate_trainer.data.dataset import Rows
from palate_trainer.models.bayes.kernel import (
    Drawn,
    FeatureTable,
    Given,
    Observed,
    draw_effects,
    draw_rows,
)
from palate_trainer.numerics.threads import row_shares, run_shares

_PRIOR_VARIANCE = 0.005
_FIRST_PRECISION = 10.0
_EFFECT_RELAXATION = 0.5
_COLUMNS_PER_THREAD = 16


class Features:
    """One kind of feature. Feature f has the value scales[f] · row_weights[r] in its rows r."""

    def __init__(
        self,
        members: Rows,
        row_weights: np.ndarray,
        width: int,
        scales: np.ndarray | None = None,
        precision: float = 10.0,
    ) -> None:
        self.precision = precision
        self.row_weights = row_weights.astype(np.float32)
        self.scales = np.ones(len(members.counts), "f4") if scales is None else scales.astype("f4")
        ones = members._replace(values=np.ones(len(members.columns), np.float32))
        self.norms = ones.table(len(row_weights)) @ self.row_weights**2 * self.scales**2
        starts, rows, _ = members
        self.table = FeatureTable(starts, rows, self.row_weights, self.scales, self.norms)
        self.effects = np.zeros((len(self.scales), width), np.float32)

    @classmethod
    def of(cls, table: sparse.csr_array, row_weights: np.ndarray, width: int) -> "Features":
        """From a rows × features table of ones."""
        return cls(Rows.of(table.tocsc()), row_weights, width)


class Side:
    def __init__(
        self,
        ratings: Rows,
        levels: np.ndarray,
        features: list[Features],
        factors: int,
        seed: np.random.SeedSequence,
        threads: int,
    ) -> None:
        self.features = features
        self._ratings, self._levels, self._threads = ratings, levels, threads
        self._shares = row_shares(ratings.starts, threads)
        self._rng = np.random.default_rng(seed)
        self.counts = ratings.counts
        width = features[0].effects.shape[1]
        self.used = np.r_[:factors, width - 1]
        """The columns that are not padding."""
        self.rows = np.zeros((len(self.counts), width), np.float32)
        self.rows[:, :factors] = 0.1 * self._rng.standard_normal((len(self.rows), factors), "f4")
        self.rows[self.counts == 0] = 0
        self.means, self.prior_means = self.rows.copy(), np.zeros_like(self.rows)
        self.precision = _FIRST_PRECISION * np.eye(len(self.used))
        self.noise_factors = np.ones(len(self.rows), np.float32)
        """Each row's share of the noise precision."""
        self.squares = np.zeros(len(self.rows), np.float32)

    def draw_rows(self, other: "Side", bounds: Floats, tau: float, relaxation: float) -> None:
        design = padded(other.rows)
        design[:, -1] = 1
        given = Given(
            design=design,
            offsets=other.rows[:, -1].copy(),
            column_roots=np.sqrt(other.noise_factors),
            row_roots=np.sqrt(np.float32(tau) * self.noise_factors),
            prior_precision=self.widened(self.precision, 1e12),
            prior_means=self.prior_means,
        )
        run_shares(
            self._threads,
            self._shares,
            draw_rows,
            Observed(self._ratings.starts, self._ratings.columns, self._levels, bounds),
            given,
            np.float32(relaxation),
            self._stream(),
            Drawn(self.rows, self.means, self.squares),
            width_of(design),
        )

    def draw_noise(self, tau: float) -> float:
        """Redraw each row's noise factor, then return a new shared precision τ."""
        squares = self.squares / self.noise_factors
        shape = NOISE_PRIOR + self.counts / 2
        self.noise_factors = (self._rng.standard_gamma(shape) / (NOISE_PRIOR + squares / 2)).astype(
            "f4"
        )
        total = float((squares * self.noise_factors).sum(dtype=float)) / tau
        return float(self._rng.gamma(1 + len(self._levels) / 2, 1 / (1 + total / 2)))

    def draw_prior(self) -> None:
        root = np.linalg.cholesky(self.precision)
        whiten, back = self.widened(root, 0), self.widened(np.linalg.inv(root), 0)
        width, used = self.rows.shape[1], np.ix_(self.used, self.used)
        residuals = padded((self.rows - self.prior_means) @ whiten)
        step = _COLUMNS_PER_THREAD if self._threads >= 4 else width
        shares = [(first, min(first + step, width)) for first in range(0, width, step)]
        scatter, draws = np.zeros((width, width)), int(np.count_nonzero(self.counts))
        for kind in self.features:
            effects = kind.effects @ whiten
            run_shares(
                self._threads // 2,
                shares,
                draw_effects,
                kind.table,
                np.float32(kind.precision),
                np.float32(_EFFECT_RELAXATION),
                self._stream(),
                residuals,
                effects,
            )
            # A feature that no row has is pure prior, and would only slow λ and Λ down.
            effects[kind.norms == 0] = 0
            present = int(np.count_nonzero(kind.norms))
            moments = effects.T @ effects
            shape = 1 + present * len(self.used) / 2
            kind.precision = self._rng.gamma(shape, 1 / (1 + np.trace(moments[used]) / 2))
            kind.effects[:] = effects @ back
            scatter += kind.precision * moments
            draws += present
        scatter[:] = back.T @ (scatter + residuals.T @ residuals) @ back
        self.prior_means[:] = self.rows - residuals @ back
        self.precision = self._wishart(scatter[used], draws)

    def widened(self, matrix: np.ndarray, padding: float) -> Floats:
        """A matrix over the used columns, with `padding` on the diagonal of the others."""
        wide = np.float32(padding) * np.eye(self.rows.shape[1], dtype=np.float32)
        wide[np.ix_(self.used, self.used)] = matrix
        return wide

    def _wishart(self, scatter: np.ndarray, draws: int) -> np.ndarray:
        """By Bartlett's decomposition."""
        size = len(scatter)
        lower = np.tril(self._rng.standard_normal((size, size)), -1)
        lower += np.diag(np.sqrt(self._rng.chisquare(size + 1 + draws - np.arange(size))))
        scatter = scatter + (size + 1) * _PRIOR_VARIANCE * np.eye(size)
        root = np.linalg.solve(np.linalg.cholesky(scatter).T, lower)
        return np.asarray(root @ root.T)

    def _stream(self) -> np.uint64:
        return np.uint64(self._rng.integers(2**63))
