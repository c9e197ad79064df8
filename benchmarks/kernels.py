"""What each hand-written piece is worth: whole epochs, with that piece swapped for a plain one."""

import importlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np

LANES = "LANES load store splat total width_of"
# The piece, the names and the modules to swap it in, a model that leans on it, and the ratings.
PIECES = [
    ("Dot products and row sums", "dot add_row add_rows", "models.bayes", "bayes", 1),
    ("Gram matrices, against BLAS", "add_gram", "models.bayes", "bayes", 1),
    ("Cholesky, against LAPACK", "factorise solve_lower solve_upper", "models.bayes", "bayes", 1),
    ("The table of Φ, against `erfc`", "cdf pdf", "numerics", "bayes", 1),
    ("The table of Φ⁻¹, against a formula", "quantile", "numerics", "bayes", 1),
    ("Vectors in SGD", LANES, "models.sgd", "mf-mpc", 1),
    ("Vectors in the draw of effects", LANES, "models.bayes", "bayes", 1),
    ("Prefetching in SGD", "prefetch", "models.sgd", "mf-mpc", 10),
    ("Prefetching in the fit of biases", "prefetch", "models.baseline", "baseline", 10),
]


def epoch_seconds(names, package, model, millions):
    from benchmarks import generated, plain, scaling

    importlib.import_module(f"palate_trainer.{package}")
    scaling.family_of(model)
    for name, module in list(sys.modules.items()):
        if name.startswith(f"palate_trainer.{package}"):
            vars(module).update({n: getattr(plain, n) for n in names.split() if n in vars(module)})
    data = generated.long_tailed(millions * 10**6, millions * 10_000, millions * 4_000)
    return min(scaling.fit(model, data, 10, 1) for _ in range(3 if millions == 1 else 1))


def in_a_new_process(*arguments):
    with (
        tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"],
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(epoch_seconds, *arguments).result()


def run():
    ours, rows = {}, []
    for piece, names, package, *work in PIECES:
        if (key := tuple(work)) not in ours:
            ours[key] = in_a_new_process("", package, *work)
        ratio = np.round(in_a_new_process(names, package, *work) / ours[key], 2)
        rows.append([piece, f"`{work[0]}`, {work[1]}M ratings", f"{ratio:.2f}×"])
        print(rows[-1], file=sys.stderr)
    del os.environ["NUMBA_CACHE_DIR"]
    yield "kernels", [["Hand-written", "An epoch of", "Time without it"], *rows]
