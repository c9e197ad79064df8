"""Alternating minimisation of Gogna and Majumdar's objectives, on what the baseline leaves.

    Σ (y − U_u · M_i)²  +  λ_u ‖U‖²  +  η Σ_groupings ‖U − group means‖²  +  λ_m P(M)

P is the L1 norm, or with genres the sum over genres and factors of ω_g √(Σ_i s_ig M_ik²).
Every step lowers the objective, and none forms users × items or users × users.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from palate.kernels.compile import Doubles, Floats, Ints
from palate.kernels.lanes import padded, width_of
from palate_trainer.data.dataset import Rows
from palate_trainer.models.bcs.kernel import solve_rows, squared_errors
from palate_trainer.numerics.threads import row_shares, run_shares

_FADED = 0.03
_PINNED = 1e12


@dataclass(frozen=True)
class Genres:
    shares: sparse.csr_array
    """Items × genres: s above."""
    weights: Doubles
    """ω above."""


class Penalties(NamedTuple):
    lambda_u: float
    eta: float
    lambda_m: float


class Solver:
    def __init__(
        self,
        by_user: Rows,
        by_item: Rows,
        groups: list[Ints],
        genres: Genres | None,
        penalties: Penalties,
        items: np.ndarray,
        threads: int,
    ) -> None:
        """`groups` gives each user's group in each grouping."""
        self._by_user, self._by_item, self._threads = by_user, by_item, threads
        self._user_shares = row_shares(by_user.starts, threads)
        self._item_shares = row_shares(by_item.starts, threads)
        self._groups, self._genres = groups, genres
        self._lambda_u, self._eta, self._lambda_m = penalties
        self.items = padded(items)
        self.users = np.zeros((len(by_user.counts), self.items.shape[1]), np.float32)
        self._user_squares = np.zeros(len(self.users))
        self._item_squares = np.zeros(len(self.items))
        self._nothing = np.zeros((1, self.items.shape[1]), np.float32)
        # Users without ratings have no say in a group's mean.
        self._raters = np.flatnonzero(by_user.counts)
        self._members = [
            sparse.csr_array(
                (np.ones(len(self._raters), np.float32), (group[self._raters], self._raters)),
                (group.max() + 1, len(self.users)),
            )
            for group in groups
        ]

    @property
    def user_ridge(self) -> float:
        return self._lambda_u + self._eta * len(self._groups)

    @property
    def squared_error(self) -> float:
        """As of the last item step."""
        return max(float(self._item_squares.sum()), 0)

    def objective(self) -> float:
        return self.squared_error + float(self._user_penalty().sum() + self._item_penalty().sum())

    def group_means(self) -> list[Floats]:
        return [m @ self.users / np.maximum(m.sum(axis=1), 1)[:, None] for m in self._members]

    def user_step(self) -> None:
        """Pull each user toward their groups' present means, which majorises the variance."""
        pull = self._nothing
        for group, means in zip(self._groups, self.group_means(), strict=True):
            pull = pull + (np.float32(self._eta) * means)[group]
        ridge = self._nothing + np.float32(self.user_ridge)
        run_shares(
            self._threads,
            self._user_shares,
            solve_rows,
            self._by_user,
            self.items,
            ridge,
            pull,
            np.float32(0),
            self.users,
            self._user_squares,
            width_of(self.users),
        )
        self.users[self._by_user.counts == 0] = 0

    def warm_item_step(self, ridge: float) -> None:
        """A plain ridge step. From a random start, the real penalty would zero every factor."""
        self._solve_items(self._nothing + np.float32(ridge), 0)

    def item_step(self) -> None:
        if not self._lambda_m:
            self.warm_item_step(1e-4)
        elif self._genres is None:
            self._solve_items(self._nothing, self._lambda_m)
        else:
            # A norm lies below the parabola that touches it at its present value.
            norms = self._genre_norms()
            bend = self._lambda_m * self._genres.weights[:, None] / (2 * np.maximum(norms, 1e-20))
            ridge = np.minimum(self._genres.shares @ bend, _PINNED).astype(np.float32)
            self._solve_items(np.maximum(ridge, np.float32(1e-6)), 0)
            self.items[ridge >= _PINNED] = 0

    def zero_faded_genres(self) -> None:
        """Reweighting only shrinks a genre's factor toward zero. Finish the job where that pays."""
        if self._genres is None or not self._lambda_m:
            return
        sizes = np.sqrt(np.maximum(self._genres.shares.sum(axis=0), 1e-9))
        typical = self._genre_norms() / sizes[:, None]
        for bar in (_FADED, _FADED / 10):
            faded = (typical > 0) & (typical < bar * max(typical.max(), 0.01))
            if not faded.any():
                return
            before, kept = self.objective(), (self.items.copy(), self._item_squares.copy())
            self.items[self._genres.shares @ faded > 0] = 0
            run_shares(
                self._threads,
                self._item_shares,
                squared_errors,
                self._by_item,
                self.users,
                self.items,
                self._item_squares,
            )
            if self.objective() <= before:
                return
            self.items, self._item_squares = kept

    def balance(self) -> None:
        """Trade each factor's scale between users and items, which changes only the penalties."""
        on_users, on_items = self._user_penalty(), self._item_penalty()
        alive = (on_users > 1e-20) & (on_items > 1e-20)
        scale = np.cbrt(np.where(alive, on_items, 2) / (2 * np.where(alive, on_users, 1)))
        self.users *= scale.astype(np.float32)
        self.items /= scale.astype(np.float32)

    def _solve_items(self, ridge: Floats, lasso: float) -> None:
        run_shares(
            self._threads,
            self._item_shares,
            solve_rows,
            self._by_item,
            self.users,
            ridge,
            self._nothing,
            np.float32(lasso),
            self.items,
            self._item_squares,
            width_of(self.items),
        )

    def _user_penalty(self) -> Doubles:
        penalty = self.user_ridge * _column_squares(self.users)
        for members, means in zip(self._members, self.group_means(), strict=True):
            penalty -= self._eta * members.sum(axis=1) @ means.astype(float) ** 2
        return penalty

    def _item_penalty(self) -> Doubles:
        if self._genres is None:
            return np.asarray(self._lambda_m * np.abs(self.items).sum(axis=0, dtype=float))
        return np.asarray(self._lambda_m * self._genres.weights @ self._genre_norms())

    def _genre_norms(self) -> Doubles:
        assert self._genres is not None
        return np.asarray(np.sqrt(self._genres.shares.T @ self.items.astype(float) ** 2))


def _column_squares(table: Floats) -> Doubles:
    return np.asarray(np.einsum("ij,ij->j", table, table, dtype=float))
