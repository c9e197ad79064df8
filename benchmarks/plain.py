"""The hand-written routines as they would be in plain numba and LAPACK, for suite `kernels`."""

import ctypes
import math

import numba
import numpy as np
from numba.extending import get_cython_function_address

from palate.kernels.compile import f32, routine, u64
from palate.kernels.linear import add_row, dot

allocating = numba.njit(fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")
ndtri = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_int)(
    get_cython_function_address("scipy.special.cython_special", "ndtri")
)


@routine
def add_rows(vector, weights, table, rows):
    for j in range(len(rows)):
        add_row(vector, weights[j], table, rows[j])


@allocating
def add_gram(gram, table, rows, weights, scratch):
    """By BLAS."""
    for first in range(0, len(rows), len(scratch)):
        gathered = scratch[: len(rows) - first]
        for j in range(len(gathered)):
            root, own = math.sqrt(weights[first + j]), table[u64(rows[first + j])]
            for c in range(len(own)):
                gathered[j, c] = root * own[c]
        gram += gathered.T @ gathered


@allocating
def factorise(gram):
    """By LAPACK."""
    gram[:] = np.linalg.cholesky(gram.T).T
    for j in range(len(gram)):
        gram[j, j] = 1 / gram[j, j]


@routine
def solve_lower(factor, vector):
    for j in range(len(vector)):
        vector[j] *= factor[j, j]
        value, rest, row = vector[j], vector[j + 1 :], factor[j, j + 1 :]
        for c in range(len(rest)):
            rest[c] -= value * row[c]


@routine
def solve_upper(factor, vector):
    for j in range(len(vector) - 1, -1, -1):
        value, rest, row = vector[j], vector[j + 1 :], factor[j, j + 1 :]
        for c in range(len(rest)):
            value -= row[c] * rest[c]
        vector[j] = value * factor[j, j]


@routine
def cdf(x):
    return f32(0.5) * math.erfc(-x * f32(0.5**0.5))


@routine
def quantile(share):
    return f32(ndtri(max(min(share, 1 - 1e-7), 1e-30), 0))


@routine
def prefetch(array, offset):
    pass


# With lanes of one float, a kernel's loops over columns are plain ones for numba to vectorise.
LANES = 1


@routine
def load(array, offset):
    return array.flat[u64(offset)]


@routine
def store(array, offset, value):
    array.flat[u64(offset)] = value


@routine
def splat(value):
    return f32(value)


total = splat


def width_of(table):
    return (0,) * table.shape[-1]


@routine
def four_dots(table, row, vectors, first):
    return (
        dot(table, row, vectors[first]),
        dot(table, row, vectors[first + 1]),
        dot(table, row, vectors[first + 2]),
        dot(table, row, vectors[first + 3]),
    )


def _forward(inputs, hidden, biases, output, direct, _layer):
    return output @ np.maximum(hidden @ inputs + biases[:, None], 0) + direct @ inputs
