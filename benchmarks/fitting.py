"""How fast the papers' models fit."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import peer_result
from benchmarks.papers import PAPERS_PENALTY
from benchmarks.peers import RATING_PEERS, cmfrec, timed
from benchmarks.public import load
from palate.registry import parse_settings
from palate_trainer.fitting import family_of, fit_model
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served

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
    errors = [f"{error:.4f}" for error in (own[0], theirs[0])]
    return [
        job,
        errors[0],
        f"{own[1]:.2f}",
        peer,
        errors[1],
        f"{theirs[1]:.2f}",
        f"{theirs[1] / own[1]:.1f}×",
    ]


def run():
    rows = []
    for name, penalty in PAPERS_PENALTY.items():
        public = load(name)
        svdpp = peer_result(RATING_PEERS["Surprise SVD++"], public, *public.split(0))
        own = ours(public, "mf-mpc", {"regularization": penalty})
        rows.append(row(f"`mf-mpc` fit, {name}", own, "Surprise SVD++", svdpp))

    train, test = public.split(0)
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

    yield "fitting", [["Palate", "RMSE", "Seconds", "Peer", "RMSE", "Seconds", "Speed"], *rows]
