"""The two baselines of the MF-MPC slides. They can be evaluated, but not served."""

import math

import numpy as np

from palate.kernels.compile import Doubles, Floats, Ints, Longs, kernel, u32, u64
from palate.model_settings import KnnSettings
from trainer.models.dataset import Dataset, Rows
from trainer.models.taste import Run
from trainer.models.threads import row_shares, run_shares

_USERS_PER_STEP = 2_000
_OVERLAP_FOR_HALF_TRUST = 25


def user_means(data: Dataset) -> Doubles:
    sums = np.bincount(data.by_user.row_of_each(), data.by_user.values, data.users)
    counts = data.by_user.counts
    return np.where(counts, sums / np.maximum(counts, 1), data.mean)


def predict_user_mean(data: Dataset, test: Rows) -> Doubles:
    return np.repeat(user_means(data), test.counts)


def predict_user_knn(data: Dataset, test: Rows, settings: KnnSettings, run: Run) -> Doubles:
    """The user's mean, plus the weighted deviations of the most correlated raters of the item."""
    means, out = user_means(data), np.zeros(len(test.values))
    by_user = data.by_user._replace(
        values=(data.by_user.values - means[data.by_user.row_of_each()]).astype(np.float32)
    )
    by_item = data.by_item._replace(
        values=(data.by_item.values - means[data.by_item.columns]).astype(np.float32)
    )
    for first in range(0, data.users, _USERS_PER_STEP):
        starts = by_user.starts[first : first + _USERS_PER_STEP + 1]
        shares = [(first + a, first + b) for a, b in row_shares(starts - starts[0], run.threads)]
        run_shares(
            run.threads,
            shares,
            _deviations,
            *by_user,
            *by_item,
            *test[:2],
            settings.neighbours,
            out,
        )
        run.progress(first / data.users)
    return np.clip(predict_user_mean(data, test) + out, data.scale.low, data.scale.high)


@kernel
def _deviations(
    first: int,
    last: int,
    user_starts: Longs,
    user_items: Ints,
    user_values: Floats,
    item_starts: Longs,
    item_users: Ints,
    item_values: Floats,
    test_starts: Longs,
    test_items: Ints,
    neighbours: int,
    out: Doubles,
) -> None:
    sums = np.zeros((len(user_starts) - 1, 4))
    nearest = np.empty((neighbours + 1, 2))
    for user in range(first, last):
        if test_starts[user] == test_starts[user + 1]:
            continue
        sums[:] = 0
        for j in range(user_starts[user], user_starts[user + 1]):
            own = user_values[j]
            for k in range(item_starts[user_items[j]], item_starts[user_items[j] + 1]):
                other, theirs = u32(item_users[u64(k)]), item_values[u64(k)]
                sums[other, 0] += own * theirs
                sums[other, 1] += own * own
                sums[other, 2] += theirs * theirs
                sums[other, 3] += 1
        for other in range(len(sums)):
            if sums[other, 0] > 0:
                # Two shared ratings correlate perfectly by chance, so small overlaps count less.
                trust = sums[other, 3] / (sums[other, 3] + _OVERLAP_FOR_HALF_TRUST)
                sums[other, 0] *= trust / math.sqrt(sums[other, 1] * sums[other, 2])
        for j in range(test_starts[user], test_starts[user + 1]):
            found = 0
            for k in range(item_starts[test_items[j]], item_starts[test_items[j] + 1]):
                weight, at = sums[item_users[k], 0], found
                if weight > 0:
                    while at and nearest[at - 1, 0] < weight:
                        nearest[at, 0], nearest[at, 1] = nearest[at - 1, 0], nearest[at - 1, 1]
                        at -= 1
                    nearest[at, 0], nearest[at, 1] = weight, item_values[k]
                    found = min(found + 1, neighbours)
            weights = total = 0.0
            for at in range(found):
                weights += nearest[at, 0]
                total += nearest[at, 0] * nearest[at, 1]
            out[j] = total / weights if found else 0
