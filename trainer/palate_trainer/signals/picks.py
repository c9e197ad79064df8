"""The model of who rates what, which gives P(would pick it).

Take the users × items table of who chose what, with busy users and popular items damped. Its
leading singular vectors reconstruct a user's row. Each is shrunk by a Wiener filter, with the first
singular value left out as the noise. The one setting, the rank, is chosen without refitting.
"""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats
from palate.kernels.lanes import LANES, padded
from palate.signals.picks import DAMPING, user_damping
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.numerics.measures import discounts
from palate_trainer.numerics.product import product

# Scores get back only this power of an item's damping, which leaves a slight tilt to the tail.
_RESTORED = 0.85
_RANKS = (4, 8, 16, 32, 64, 96, 128, 192)
_MOST_CELLS = 2**26
_SWEEPS = 5
_VALIDATION_USERS = 1_000
_VALIDATION_ITEMS = 3_000
_VALIDATION_LIST = 30


class Picks(NamedTuple):
    """A user's picks are Σ weights[i] · vectors[i] over their items; a score is one more dot."""

    vectors: Floats
    weights: Floats
    rank: int
    fold_in: Floats

    @classmethod
    def none(cls, items: int) -> "Picks":
        return cls(
            np.zeros((items, LANES), np.float32),
            np.ones(items, np.float32),
            0,
            np.zeros(LANES, np.float32),
        )


def fit_picks(data: Dataset, rank: int | None, seed: int) -> Picks:
    rng = np.random.default_rng(seed)
    counts = data.pickers
    # A small floor keeps items with a single rater from counting most of all.
    floor = 1 + 0.05 * np.average(counts, weights=counts)
    damping = ((counts + floor) ** -DAMPING).astype(np.float32)
    ranks = [rank] if rank else [r for r in _RANKS if r <= 16 or r * data.items <= _MOST_CELLS]
    basis = padded(rng.standard_normal((data.items, max(ranks) + LANES), np.float32))
    sweeps = _SWEEPS
    if rank is None:
        is_held = _validation_picks(data.picked, rng)
        rest, held_out = data.picked.where(~is_held), data.picked.where(is_held)
        values, basis = _singular_vectors(rest, damping, basis, sweeps - 1)
        rank = _best_rank(rest, held_out, damping, values, basis, ranks)
        basis, sweeps = padded(basis[:, : rank + LANES]), 2
    values, basis = _singular_vectors(data.picked, damping, basis, sweeps)
    vectors = basis[:, :rank] * np.sqrt(_shrinkage(values, rank)) / damping[:, None] ** _RESTORED
    fold_in = (
        floor ** (-DAMPING * (1 - _RESTORED)) / np.where(values, values, np.inf)[None, :rank] ** 2
    )
    return Picks(padded(vectors), damping ** (1 + _RESTORED), rank, padded(fold_in)[0])


def _singular_vectors(
    by_user: Rows, damping: Floats, basis: Floats, sweeps: int
) -> tuple[Floats, Floats]:
    """Subspace iteration from `basis`. Gives the singular values, falling, and the item vectors."""
    by_item = Rows.of(by_user.table(len(damping)).tocsc())
    values = np.empty(0, np.float32)
    for _ in range(sweeps):
        users = product(by_user, basis * damping[:, None])
        users *= user_damping(by_user.counts)[:, None]
        basis = product(by_item, users)
        basis *= damping[:, None]
        # One eigendecomposition both orthonormalises the basis and turns it to its axes.
        blocks = (block.astype(float) for block in np.array_split(basis, 1 + len(basis) // 2**14))
        squares, axes = np.linalg.eigh(sum(block.T @ block for block in blocks))
        squares, axes = squares[::-1], axes[:, ::-1]
        real = squares > 1e-9 * squares[0]
        lengths = np.sqrt(np.where(real, squares, np.inf))
        basis = basis @ (axes / lengths).astype(np.float32)
        values = np.where(real, np.sqrt(lengths), 0).astype(np.float32)
    return values, basis


def _shrinkage(values: Floats, rank: int) -> Floats:
    # With fewer directions than the rank, shrink all the same, or a row would only echo itself.
    threshold = values[rank] if values[rank] else 0.5 * values[values > 0].min()
    return np.asarray(1 - (threshold / np.maximum(values[:rank], threshold)) ** 2)


def _validation_picks(picked: Rows, rng: np.random.Generator) -> np.ndarray:
    """A fifth of the picks of a sample of users."""
    users = rng.random(size := len(picked.counts)) * size < _VALIDATION_USERS
    held = np.repeat(users, picked.counts)
    held[held] = rng.random(np.count_nonzero(held)) < 0.2
    held[0] = False
    return held


def _best_rank(
    rest: Rows, held_out: Rows, damping: Floats, values: Floats, basis: Floats, ranks: list[int]
) -> int:
    """The rank that puts the most held-out ratings high in their users' lists."""
    users = np.flatnonzero(held_out.counts)
    items = np.argsort(-np.bincount(rest.columns, minlength=len(damping)), kind="stable")[
        :_VALIDATION_ITEMS
    ]
    length = min(_VALIDATION_LIST, len(items) // 4)
    if not len(users) or not length:
        return ranks[0]
    known = rest.table(len(damping))[users]
    wanted = held_out.table(len(damping))[users][:, items].toarray()
    wanted /= np.sqrt(held_out.counts[users, None])
    seen = known[:, items].nonzero()
    along = product(Rows.of(known), basis * damping[:, None])
    back = basis[items] / damping[items, None] ** _RESTORED

    def gain(rank: int) -> float:
        scores = (along[:, :rank] * -_shrinkage(values, rank)) @ back[:, :rank].T
        scores[seen] = np.inf
        best = np.argpartition(scores, length, axis=1)[:, :length]
        best = np.take_along_axis(best, np.take_along_axis(scores, best, 1).argsort(1), 1)
        return float((np.take_along_axis(wanted, best, 1) @ discounts(length)).sum())

    return max(ranks, key=gain)
