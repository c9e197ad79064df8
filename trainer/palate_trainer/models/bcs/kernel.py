"""The row solves of the BCS models. Rows are independent, so threads split them."""

import numpy as np

from palate.kernels.compile import (
    Doubles,
    Floats,
    Real,
    f32,
    kernel,
    routine,
    u64,
)
from palate.kernels.lanes import LANES, Width
from palate.kernels.linear import (
    GATHER_ROWS,
    add_gram,
    add_rows,
    dot,
    factorise,
    solve_lower,
    solve_upper,
)
from palate_trainer.data.dataset import Rows

_DESCENT_PASSES = 4


@kernel
def solve_rows(
    first: int,
    last: int,
    ratings: Rows,
    other: Floats,
    ridge: Floats,
    pull: Floats,
    lasso: Real,
    out: Floats,
    squares: Doubles,
    vectors: Width,
) -> None:
    """Lower, for each row x of `out`,

        Σ (value − other[column] · x)² + Σ ridge[row, k] x_k² − 2 pull[row] · x + lasso ‖x‖₁

    exactly if `lasso` is 0, and otherwise by coordinate descent from where x is. `ridge` and `pull`
    may have one row for all. `squares` gets each row's first sum.
    """
    starts, columns, values = ratings
    width = LANES * len(vectors)
    assert other.shape[1] == width
    target, solved = np.empty(width, np.float32), np.empty(width, np.float32)
    gram, scratch = np.empty((width, width), np.float32), np.empty((GATHER_ROWS, width), np.float32)
    ones = np.ones(GATHER_ROWS, np.float32)
    for row in range(first, last):
        x, own_ridge, own_pull = out[row], ridge[row % len(ridge)], pull[row % len(pull)]
        for r in range(width):
            target[r] = 0
            for c in range(width):
                gram[r, c] = 0
        total: Real = 0.0
        for j in range(starts[row], starts[row + 1], GATHER_ROWS):
            end = min(j + GATHER_ROWS, starts[row + 1])
            for k in range(j, end):
                total += values[u64(k)] * values[u64(k)]
            add_gram(gram, other, columns[j:end], ones, scratch)
            add_rows(target, values[j:end], other, columns[j:end])

        if lasso:
            _descend(gram, target, lasso, x)
            for k in range(width):
                total += x[k] * (dot(gram, k, x) - 2 * target[k])
        else:
            for k in range(width):
                gram[k, k] += own_ridge[k]
                solved[k] = target[k] + own_pull[k]
            factorise(gram)
            solve_lower(gram, solved)
            solve_upper(gram, solved)
            # At the optimum, gram · x = target + pull − ridge · x.
            for k in range(width):
                x[k] = solved[k]
                total += x[k] * (own_pull[k] - own_ridge[k] * x[k] - target[k])
        squares[row] = total


@routine
def _descend(gram: Floats, target: Floats, lasso: Real, x: Floats) -> None:
    for r in range(len(x)):
        for c in range(r):
            gram[r, c] = gram[c, r]
    for _ in range(_DESCENT_PASSES):
        for k in range(len(x)):
            slope = target[k] - dot(gram, k, x) + gram[k, k] * x[k]
            excess = abs(slope) - f32(0.5) * lasso
            x[k] = np.copysign(excess, slope) / gram[k, k] if excess > 0 and gram[k, k] > 0 else 0


@kernel
def squared_errors(
    first: int,
    last: int,
    ratings: Rows,
    other: Floats,
    own: Floats,
    squares: Doubles,
) -> None:
    starts, columns, values = ratings
    for row in range(first, last):
        x, total = own[row], 0.0
        for j in range(starts[row], starts[row + 1]):
            total += (values[j] - dot(other, columns[j], x)) ** 2
        squares[row] = total
