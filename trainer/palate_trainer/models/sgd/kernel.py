"""One epoch of stochastic gradient descent for `mf`, `svdpp` and `mf-mpc`.

    r̂(u, i) = b_u + b_i + (U_u + Σ_c Σ_{j ∈ I_u^c \\ {i}} M_j^c / √|I_u^c \\ {i}|) · V_i

As printed, every rating reads and writes the user's whole context. Here a user's ratings are
visited together: the class sums are gathered once, and the context's gradient is collected and
scattered once. An epoch is then linear in the ratings.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compile import Floats, Index, Longs, Real, f32, i64, kernel, u32, u64
from palate.kernels.lanes import (
    FLOATS_A_CACHE_LINE,
    LANES,
    Width,
    load,
    prefetch,
    splat,
    store,
    total,
)
from palate_trainer.data.dataset import Rows
from palate_trainer.numerics.randomness import random_bits


class Parameters(NamedTuple):
    """U, V, M and the biases above, in the dataset's units."""

    users: Floats
    items: Floats
    context: Floats
    user_bias: Floats
    item_bias: Floats


@kernel
def epoch(
    order: Longs,
    ratings: Rows,
    classes: NDArray[np.uint8],
    parameters: Parameters,
    unexplained: Floats,
    rate: Real,
    penalty: Real,
    stream: Index,
    vectors: Width,
) -> float:
    """Update the parameters in place, visiting users in `order`. Returns the squared error.

    `unexplained` gets what the factors leave of each rating for the biases.
    """
    starts, columns, values = ratings
    users, items, context, user_bias, item_bias = parameters
    kinds, width = len(context), LANES * len(vectors)
    # With no context, one row of zeros stands in for it and the loop needs no branch.
    table = context if kinds else np.zeros((1, 1, width), np.float32)
    stride = width if kinds else 0
    # Separate arrays, which LLVM knows cannot overlap and so may keep in registers.
    sums = np.empty((max(kinds, 1), width), np.float32)
    steps = np.empty((max(kinds, 1), width), np.float32)
    shared, all_steps = np.empty(width, np.float32), np.empty(width, np.float32)
    user_side = np.empty(width, np.float32)
    counts = np.zeros((3, max(kinds, 1)), np.float32)
    sizes, whole, without = counts[0], counts[1], counts[2]
    visit = np.empty(len(items), np.int64)
    keep, squares = f32(1) - rate * penalty, 0.0

    for position in range(len(order)):
        # Large tables outgrow the processor's caches, so ask for memory ahead of its use.
        following = order[min(position + 1, len(order) - 1)]
        prefetch(starts, order[min(position + 2, len(order) - 1)])
        next_first, next_count = starts[following], starts[following + 1] - starts[following]
        for line in range(next_first, next_first + next_count, FLOATS_A_CACHE_LINE):
            prefetch(columns, line)
            prefetch(values, line)
            prefetch(classes, line)
            prefetch(unexplained, line)
        for c in range(0, width, LANES):
            prefetch(users, following * width + c)

        user = order[position]
        first, count = starts[user], starts[user + 1] - starts[user]
        seed = random_bits(stream, user)
        for c in range(0, sums.size, LANES):
            store(sums, c, splat(0))
            store(steps, c, splat(0))
        for kind in range(kinds):
            sizes[kind] = 0
        for n in range(count):
            swap = i64((random_bits(seed, n) >> u64(32)) * u64(n + 1) >> u64(32))
            visit[n] = visit[swap]
            visit[swap] = first + n
            prefetch(item_bias, columns[first + n])
            for c in range(0, width, LANES):
                prefetch(items, columns[first + n] * width + c)
            if kinds:
                kind = classes[first + n]
                sizes[kind] += 1
                at = (kind * len(items) + columns[first + n]) * width
                for c in range(0, width, LANES):
                    store(
                        sums, kind * width + c, load(sums, kind * width + c) + load(table, at + c)
                    )

        filled = f32(0)
        for c in range(width):
            shared[c] = all_steps[c] = 0
        for kind in range(kinds):
            filled += sizes[kind] > 0
            whole[kind] = 1 / math.sqrt(max(sizes[kind], 1))
            without[kind] = 1 / math.sqrt(sizes[kind] - 1) if sizes[kind] > 1 else 0
            for c in range(width):
                shared[c] += whole[kind] * sums[kind, c]
                sums[kind, c] *= without[kind] - whole[kind]

        pace = next_count // max(count, 1) + 1 if kinds > 1 else 0
        bias, visit_squares = user_bias[user], f32(0)
        for n in range(count):
            # Spread over this visit, the next user's context arrives in time.
            for ahead in range(n * pace, min((n + 1) * pace, next_count)):
                j = u64(next_first + ahead)
                wanted = (classes[j] * len(items) + columns[j]) * width
                prefetch(table, wanted)
                prefetch(table, wanted + width - 1)
            j = u64(visit[n])
            item, kind = i64(u32(columns[j])), i64(classes[j])
            own, u, v = (kind * len(items) + item) * stride, user * width, item * width
            products = splat(0)
            for c in range(0, width, LANES):
                side = load(shared, c) + load(sums, kind * width + c)
                side = side - splat(without[kind]) * load(table, own + c)
                side = side + splat(filled) * load(all_steps, c) + load(users, u + c)
                store(user_side, c, side)
                products = products + side * load(items, v + c)
            left = unexplained[j] = values[j] - total(products)
            error = left - item_bias[item] - bias
            visit_squares += error * error
            step = rate * error
            bias = keep * bias + step
            item_bias[item] = keep * item_bias[item] + step
            for c in range(0, width, LANES):
                vector = load(items, v + c)
                move = splat(step) * vector
                store(users, u + c, splat(keep) * load(users, u + c) + move)
                store(all_steps, c, load(all_steps, c) + move)
                store(steps, kind * width + c, load(steps, kind * width + c) + move)
                store(items, v + c, splat(keep) * vector + splat(step) * load(user_side, c))
                # An item is not its own context: take back what the scatter will give it.
                store(table, own + c, load(table, own + c) - splat(without[kind]) * move)
        user_bias[user] = bias
        squares += visit_squares

        for kind in range(kinds):
            for c in range(width):
                others = all_steps[c] - steps[kind, c]
                steps[kind, c] = whole[kind] * others + without[kind] * steps[kind, c]
        decay = splat(np.float64(keep) ** np.float64(max(count - 1, 0)))
        for j in range(first, first + count if kinds else first):
            at = (classes[j] * len(items) + columns[j]) * width
            for c in range(0, width, LANES):
                moved = load(steps, classes[j] * width + c)
                store(table, at + c, decay * load(table, at + c) + moved)
    return squares
