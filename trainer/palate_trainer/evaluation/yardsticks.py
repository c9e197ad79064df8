"""The two baselines of the MF-MPC slides. They can be evaluated, but not served."""

import math

import numpy as np

from palate.kernels.compile import Doubles, Records, kernel, u32, u64
from palate.model_settings import KnnSettings
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.numerics.threads import row_shares, run_shares
from palate_trainer.run import Run

_USERS_PER_STEP = 2_000
_OVERLAP_FOR_HALF_TRUST = 25
_OVERLAP = np.dtype([(name, "f8") for name in ("product", "own_squares", "their_squares", "count")])
_NEIGHBOUR = np.dtype([("weight", "f8"), ("deviation", "f8")])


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
            run.threads, shares, _deviations, by_user, by_item, test, settings.neighbours, out
        )
        run.progress(first / data.users)
    return np.clip(predict_user_mean(data, test) + out, data.scale.low, data.scale.high)


@kernel
def _deviations(
    first: int,
    last: int,
    by_user: Rows,
    by_item: Rows,
    test: Rows,
    neighbours: int,
    out: Doubles,
) -> None:
    user_starts, user_items, user_values = by_user
    item_starts, item_users, item_values = by_item
    test_starts, test_items, _ = test
    sums: Records = np.zeros(len(user_starts) - 1, _OVERLAP)
    nearest: Records = np.empty(neighbours + 1, _NEIGHBOUR)
    for user in range(first, last):
        if test_starts[user] == test_starts[user + 1]:
            continue
        for each in sums:
            each.product = each.own_squares = each.their_squares = each.count = 0
        for j in range(user_starts[user], user_starts[user + 1]):
            own = user_values[j]
            for k in range(item_starts[user_items[j]], item_starts[user_items[j] + 1]):
                other, theirs = u32(item_users[u64(k)]), item_values[u64(k)]
                sums[other].product += own * theirs
                sums[other].own_squares += own * own
                sums[other].their_squares += theirs * theirs
                sums[other].count += 1
        for other in range(len(sums)):
            if sums[other].product > 0:
                # Two shared ratings correlate perfectly by chance, so small overlaps count less.
                trust = sums[other].count / (sums[other].count + _OVERLAP_FOR_HALF_TRUST)
                sums[other].product *= trust / math.sqrt(
                    sums[other].own_squares * sums[other].their_squares
                )
        for j in range(test_starts[user], test_starts[user + 1]):
            found = 0
            for k in range(item_starts[test_items[j]], item_starts[test_items[j] + 1]):
                weight, at = sums[item_users[k]].product, found
                if weight > 0:
                    while at and nearest[at - 1].weight < weight:
                        nearest[at] = nearest[at - 1]
                        at -= 1
                    nearest[at].weight, nearest[at].deviation = weight, item_values[k]
                    found = min(found + 1, neighbours)
            weights = total = 0.0
            for at in range(found):
                weights += nearest[at].weight
                total += nearest[at].weight * nearest[at].deviation
            out[j] = total / weights if found else 0
