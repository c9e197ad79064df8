"""What each hand-written piece is worth: real work, with that piece swapped for a plain one."""

import multiprocessing
import os
import sys
import tempfile
import timeit
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks import generated, plain, scaling
from palate.kernels.compile import kernel
from palate.kernels.lanes import padded
from palate.kernels.linear import GATHER_ROWS, add_rows, four_dots
from palate.lists import ranker
from palate.registry import SERVED_MODELS
from palate_trainer.fitting import family_of

LANES = "LANES load store splat total width_of"
# The piece, its names, the modules to swap them in, and the work that leans on it.
PIECES = [
    ("Sums of rows", "add_rows", "benchmarks.kernels", "those sums alone"),
    ("Gram matrices, against BLAS", "add_gram", "models.bayes", "bayes"),
    ("Cholesky, against LAPACK", "factorise solve_lower solve_upper", "models.bayes", "bayes"),
    ("The table of Φ, against `erfc`", "cdf", "numerics", "bayes"),
    ("The table of Φ⁻¹, against SciPy's `ndtri`", "quantile", "numerics", "bayes"),
    ("Vectors in the draw of effects", LANES, "models.bayes", "bayes"),
    ("Vectors in SGD", LANES, "models.sgd", "mf-mpc"),
    ("Prefetching in SGD", "prefetch", "models.sgd", "mf-mpc, 10M"),
    ("Four dot products at once", "four_dots", "benchmarks.kernels", "those products alone"),
    ("The ranker's network, against BLAS", "_forward", "lists.ranker", "150 candidates alone"),
]


@kernel
def sum_rows(ratings, table):
    starts, columns, values = ratings
    sums = np.zeros(table.shape[1], np.float32)
    for row in range(len(starts) - 1):
        for first in range(starts[row], starts[row + 1], GATHER_ROWS):
            last = min(first + GATHER_ROWS, starts[row + 1])
            add_rows(sums, values[first:last], table, columns[first:last])
    return sums


@kernel
def multiply_rows(columns, table):
    sums = np.float32(0)
    for row in columns:
        first, second, third, fourth = four_dots(table, row, table, 0)
        sums += max(first, second, third, fourth)
    return sums


def seconds(names, modules, work):
    for model in SERVED_MODELS:
        family_of(model)
    for name, module in list(sys.modules.items()):
        if name.startswith(("palate", __name__)) and modules in name:
            vars(module).update({n: getattr(plain, n) for n in names.split() if n in vars(module)})
    model, _, large = work.partition(", ")
    size = 10 if large else 1
    data = generated.long_tailed(size * 10**6, size * 10_000, size * 4_000)
    if model in SERVED_MODELS:
        return min(scaling.fit(model, data, 10, 1) for _ in range(3))
    narrow, wide = (padded(np.ones((data.items, width))) for width in (24, 64))
    shapes = (43, 150), (32, 43), 32, 32, 43, (0, 0)
    network = [np.ones(shape, np.float32) for shape in shapes]
    alone = {
        "those sums alone": lambda: sum_rows(data.by_user, narrow),
        "those products alone": lambda: multiply_rows(data.by_user.columns, wide),
        "150 candidates alone": lambda: ranker._forward(*network),
    }
    return min(timeit.repeat(alone[work], number=1, repeat=30))


def in_a_new_process(*arguments):
    with (
        tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"],
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(seconds, *arguments).result()


def run():
    ours, rows = {}, []
    for piece, names, modules, work in PIECES:
        if work not in ours:
            ours[work] = in_a_new_process("", modules, work)
        rows.append([piece, work, f"{in_a_new_process(names, modules, work) / ours[work]:.2f}×"])
    del os.environ["NUMBA_CACHE_DIR"]
    yield "kernels", [["Hand-written", "Timed in", "Time without it"], *rows]
