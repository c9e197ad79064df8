"""Small dense linear algebra on padded float32 tables: the ridge solve that every model needs.

What is written in lanes here beats plain numba, BLAS or LAPACK by over a fifth: at these sizes
their set-up outweighs their arithmetic. `python -m benchmarks kernels` measures each piece.
"""

import math

from palate.kernels.compile import Floats, Ints, Real, f32, routine, u64
from palate.kernels.lanes import LANES, load, splat, splat_at, store, total

GATHER_ROWS = 96
"""Rows copied into scratch at a time: few enough to stay in the first-level cache."""


@routine
def dot(table: Floats, row: int, vector: Floats) -> Real:
    """table[row] · vector"""
    own, product = table[u64(row)], f32(0)
    for c in range(len(own)):
        product += own[c] * vector[c]
    return product


@routine
def four_dots(table: Floats, row: int, vectors: Floats, first: int) -> tuple[Real, ...]:
    """table[row] · each of four vectors from `first` on"""
    width = table.shape[1]
    t0 = t1 = t2 = t3 = splat(0)
    for c in range(0, width, LANES):
        own, at = load(table, row * width + c), first * width + c
        t0 = t0 + own * load(vectors, at)
        t1 = t1 + own * load(vectors, at + width)
        t2 = t2 + own * load(vectors, at + 2 * width)
        t3 = t3 + own * load(vectors, at + 3 * width)
    return total(t0), total(t1), total(t2), total(t3)


@routine
def add_row(vector: Floats, weight: Real, table: Floats, row: int) -> None:
    """vector += weight · table[row]"""
    own = table[u64(row)]
    for c in range(len(own)):
        vector[c] += f32(weight) * own[c]


@routine
def add_rows(vector: Floats, weights: Floats, table: Floats, rows: Ints) -> None:
    """vector += Σ weights[j] · table[rows[j]], for few enough rows to stay in the cache."""
    width = table.shape[1]
    for c in range(0, width, LANES):
        even, odd = load(vector, c), splat(0)
        for j in range(0, len(rows) - 1, 2):
            at = u64(j)
            even = even + splat_at(weights, j) * load(table, rows[at] * width + c)
            odd = odd + splat_at(weights, j + 1) * load(table, rows[at + u64(1)] * width + c)
        if len(rows) % 2:
            odd = odd + splat_at(weights, len(rows) - 1) * load(table, rows[-1] * width + c)
        store(vector, c, even + odd)


@routine
def add_gram(gram: Floats, table: Floats, rows: Ints, weights: Floats, scratch: Floats) -> None:
    """Upper triangle of gram += Σ weights[j] · table[rows[j]]ᵀ table[rows[j]].

    `scratch` is GATHER_ROWS × width. Each 8 × 8 tile is summed in registers.
    """
    width = table.shape[1]
    for first in range(0, len(rows), GATHER_ROWS):
        count = min(GATHER_ROWS, len(rows) - first)
        for j in range(count):
            root, at = splat(math.sqrt(weights[u64(first + j)])), rows[u64(first + j)] * width
            for c in range(0, width, LANES):
                store(scratch, j * width + c, root * load(table, at + c))
        for r in range(0, width, LANES):
            for c in range(r, width, LANES):
                t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = splat(0)
                for j in range(count):
                    left, right = j * width + r, load(scratch, j * width + c)
                    t0 = t0 + splat_at(scratch, left) * right
                    t1 = t1 + splat_at(scratch, left + 1) * right
                    t2 = t2 + splat_at(scratch, left + 2) * right
                    t3 = t3 + splat_at(scratch, left + 3) * right
                    t4 = t4 + splat_at(scratch, left + 4) * right
                    t5 = t5 + splat_at(scratch, left + 5) * right
                    t6 = t6 + splat_at(scratch, left + 6) * right
                    t7 = t7 + splat_at(scratch, left + 7) * right
                at = r * width + c
                for sums in (t0, t1, t2, t3, t4, t5, t6, t7):
                    store(gram, at, load(gram, at) + sums)
                    at += width


@routine
def factorise(gram: Floats) -> None:
    """Cholesky in place: afterwards the part above the diagonal is U, with UᵀU = gram.

    The diagonal holds 1/U[j, j] and everything below it in the same tile is zero.
    """
    width = gram.shape[0]
    for j in range(width):
        first = j - j % LANES
        # Rounding can eat a pivot when the prior is faint beside the data.
        floor = gram[j, j] * f32(1e-6)
        for c in range(first, width, LANES):
            even, odd = load(gram, j * width + c), splat(0)
            for p in range(0, j - 1, 2):
                at = p * width
                even = even - splat_at(gram, at + j) * load(gram, at + c)
                odd = odd - splat_at(gram, at + width + j) * load(gram, at + width + c)
            if j % 2:
                at = (j - 1) * width
                odd = odd - splat_at(gram, at + j) * load(gram, at + c)
            store(gram, j * width + c, even + odd)
        inverse = f32(1) / math.sqrt(max(gram[j, j], floor))
        for c in range(first, width, LANES):
            store(gram, j * width + c, load(gram, j * width + c) * splat(inverse))
        for c in range(first, j):
            gram[j, c] = 0
        gram[j, j] = inverse


@routine
def solve_lower(factor: Floats, vector: Floats) -> None:
    """vector ← U⁻ᵀ vector"""
    width = factor.shape[0]
    for j in range(width):
        value = vector[j] * factor[j, j]
        for c in range(j - j % LANES, width, LANES):
            store(vector, c, load(vector, c) - splat(value) * load(factor, j * width + c))
        vector[j] = value


@routine
def solve_upper(factor: Floats, vector: Floats) -> None:
    """vector ← U⁻¹ vector"""
    width = factor.shape[0]
    for j in range(width - 1, -1, -1):
        tile_end = j - j % LANES + LANES
        sums = splat(0)
        for c in range(tile_end, width, LANES):
            sums = sums + load(factor, j * width + c) * load(vector, c)
        value = vector[j] - total(sums)
        for c in range(j + 1, tile_end):
            value -= factor[j, c] * vector[c]
        vector[j] = value * factor[j, j]
