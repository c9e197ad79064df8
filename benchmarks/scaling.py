"""How a fit's time and memory grow from 1M to 10M generated ratings, and with a second thread."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.generated import long_tailed
from palate.progress import Progress
from palate.registry import MODELS, SERVED_MODELS
from palate_trainer.fitting import family_of
from palate_trainer.run import Run

FIXED = {"regularization": 0.01, "fold_in_regularization": 30, "bias_regularization": 3, "sigma": 1}
BCS = FIXED | {"regularization": 3, "lambda_u": 15, "eta": 5}


def fit(name, data, epochs, threads):
    given = (BCS if "bcs" in name else FIXED) | {"factors": 31 if name == "bayes" else 20}
    known = {
        k: v
        for k, v in (given | {"epochs": epochs}).items()
        if k in MODELS[name].settings.model_fields
    }
    ticks = []
    run = Run(threads, Progress(lambda *_: ticks.append(time.perf_counter())))
    with threadpool_limits(1):
        # `baseline` has no epochs, so whole fits stand in for them.
        for _ in range(epochs if name == "baseline" else 1):
            family_of(name).fit(name, data, MODELS[name].settings(**known), run)
    # The later half, which leaves set-up and warm-up epochs out.
    return np.median(np.diff(ticks)[epochs // 2 :])


def megabytes(name, data):
    tracemalloc.start()
    fit(name, replace(data), 4, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def run():
    small, large = (long_tailed(n * 10**6, n * 10_000, n * 4_000) for n in (1, 10))
    rows = []
    for name in SERVED_MODELS:
        fit(name, small, 4, 2)
        threaded = name == "bayes" or "bcs" in name
        runs = [(small, 24, 2), (large, 10, 2), *[(large, 10, 1)] * threaded]
        times = np.median([[fit(name, *each) for each in runs] for _ in range(3)], axis=0)
        memory = [megabytes(name, data) for data in (small, large)]
        rows.append(
            [
                f"`{name}`",
                f"{times[0]:.3f} → {times[1]:.3f} ({times[1] / times[0]:.1f}×)",
                f"{memory[0]:.0f} → {memory[1]:.0f} ({memory[1] / memory[0]:.1f}×)",
                f"{times[2] / times[1]:.2f}×" if threaded else "one thread",
            ]
        )
    sizes = f"{small.size:,} → {large.size:,} ratings"
    yield "scaling", [[sizes, "Seconds an epoch", "Peak MB of arrays", "Two threads"], *rows]
