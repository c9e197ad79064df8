"""Accounts are free to make, so all those without a history count as one rating of an item."""

import numpy as np

from palate.activity import FULL_HISTORY
from palate.kernels.compile import Doubles, Flags, Ints, Longs


def ratings_to_be_established(counts: Longs) -> int:
    """Five, or fewer on a site where the usual user has fewer."""
    return int(min(FULL_HISTORY, np.median(counts[counts > 0]))) if counts.any() else 1


def trusted_counts(established: np.ndarray, fresh: np.ndarray) -> Doubles:
    return np.asarray(established + np.minimum(fresh, 1), float)


def trusted_totals(
    rows: Ints, is_established: Flags, counts: Doubles, sums: Doubles
) -> dict[int, tuple[float, float]]:
    """(count, mean rating) for each row, from any totals for each kind of rater."""
    kinds, index = np.unique(2 * rows + is_established, return_inverse=True)
    rows, is_established = kinds // 2, kinds % 2 > 0
    counts, sums = (np.bincount(index, each).astype(float) for each in (counts, sums))
    weights = trusted_counts(counts * is_established, counts * ~is_established)
    found, index = np.unique(rows, return_inverse=True)
    trusted = np.bincount(index, weights)
    means = np.bincount(index, weights * sums / counts) / trusted
    return dict(
        zip(found.tolist(), zip(trusted.tolist(), means.tolist(), strict=True), strict=True)
    )
