"""How fast the papers' models fit, and how soon the commands are done."""

import os
import tempfile
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import peer_result
from benchmarks.papers import PAPERS_PENALTY
from benchmarks.peers import RATING_PEERS, cmfrec, timed
from benchmarks.public import load
from benchmarks.service import installation, running
from palate.registry import parse_settings
from palate_trainer.fitting import family_of, fit_model
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import PALATE, free_port

THREADS = 2


def ours(public, name, params):
    """RMSE, and the median seconds of three fits from ratings that are already in memory."""
    train, test = public.split(0)
    data, rows, run = public.dataset(train), public.rows(test), Run(THREADS)
    fit = fit_model(name, data, parse_settings(name, params), run)
    with threadpool_limits(1):
        times = [
            timed(family_of(name).fit, name, public.dataset(train), fit.settings, run)[1]
            for _ in range(3)
        ]
    return rmse(Served(fit.model, data).predict(rows)["rating"], rows.values), np.median(times)


def row(job, own, peer, theirs):
    errors = ["" if error is None else f"{error:.4f}" for error in (own[0], theirs[0])]
    return [
        job,
        errors[0],
        f"{own[1]:.2f}",
        peer,
        errors[1],
        f"{theirs[1]:.2f}",
        f"{theirs[1] / own[1]:.1f}×",
    ]


def first_demo_seconds():
    with tempfile.TemporaryDirectory() as nothing_compiled:
        port, started = free_port(), time.perf_counter()
        env = os.environ | {"NUMBA_CACHE_DIR": nothing_compiled}
        with running([PALATE, "demo", "--port", port], port, env) as demo:
            demo.client.top(1)
            return time.perf_counter() - started


def run():
    rows, svdpp = [], {}
    for name, penalty in PAPERS_PENALTY.items():
        public = load(name)
        svdpp[name] = peer_result(RATING_PEERS["Surprise SVD++"], public, *public.split(0))
        own = ours(public, "mf-mpc", {"regularization": penalty})
        rows.append(row(f"`mf-mpc` fit, {name}", own, "Surprise SVD++", svdpp[name]))

    train, test = public.split(0)
    with installation() as palate:
        palate.load(public.dataset(train))
        command = ["train", "--model", "mf-mpc", "--no-evaluate", "--set", "regularization=0.01"]
        seconds = np.median([palate.run(*command)["seconds"] for _ in range(3)])
    rows.append(
        row(
            "`palate train --model mf-mpc`, whole process, ml-1m",
            (None, seconds),
            "Surprise SVD++",
            svdpp["ml-1m"],
        )
    )

    same = {"k": 20, "niter": 15, "lambda_": 15, "nthreads": THREADS}
    fits = [
        peer_result(lambda *given: cmfrec(*given, **same), public, train, test) for _ in range(3)
    ]
    for name in ("bcs", "bcs-user-item"):
        fixed = {
            "epochs": 15,
            "regularization": 4,
            "eta": 5,
            "lambda_u": 15,
            "bias_regularization": 3,
        }
        own = ours(public, name, fixed)
        rows.append(row(f"`{name}` fit, ml-1m", own, "cmfrec", np.median(fits, axis=0)))

    five = (None, 5 * svdpp["ml-100k"][1])
    rows.append(
        row(
            "First `palate demo`, compiling",
            (None, first_demo_seconds()),
            "Five SVD++ fits, ml-100k",
            five,
        )
    )
    yield "fitting", [["Palate", "RMSE", "Seconds", "Peer", "RMSE", "Seconds", "Speed"], *rows]
