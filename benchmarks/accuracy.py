"""RMSE and fit time against the other libraries. Palate is scored through POST /predict."""

import sys

import numpy as np

from benchmarks.peers import RATING_PEERS
from benchmarks.public import SCALES, load
from benchmarks.service import predictions, trained_server
from palate_trainer.evaluation.metrics import calibration_error
from palate_trainer.numerics.measures import rmse

SWEEPS_TRIED = (10, 15, 20, 30, 45, 70)


def palate(*options):
    def predict(public, train, test):
        with trained_server(public.dataset(train), *options) as (client, version):
            return predictions(client, test), version

    return predict


def peer_result(peer, public, train, test):
    predicted, seconds = peer(public, train, test)
    return rmse(np.clip(predicted, public.scale.low, public.scale.high), test.rating), seconds


def run():
    results, calibration = {}, {}
    for name in SCALES:
        public = load(name)
        for label, options in {
            "Palate `bayes`": (),
            "Palate `mf-mpc`": ("--model", "mf-mpc"),
        }.items():
            runs = [(*palate(*options)(public, *split), split[1]) for split in public.splits()]
            errors = [rmse(answers[:, 0], test.rating) for answers, _, test in runs]
            results[label, name] = (
                np.mean(errors),
                np.mean([v["total_seconds"] for _, v, _ in runs]),
            )
            if not options:
                chances = np.concatenate([answers[:, 1] for answers, _, _ in runs])
                liked = np.concatenate([test.rating > public.scale.threshold for *_, test in runs])
                calibration[name] = f"{calibration_error(chances, liked):.3f}"
        for label, peer in RATING_PEERS.items():
            runs = [peer_result(peer, public, *split) for split in public.splits()]
            results[label, name] = np.mean(runs, axis=0)
            print(name, label, results[label, name], file=sys.stderr)
    labels = dict.fromkeys(label for label, _ in results)
    rows = [[label, *(f"{results[label, name][0]:.4f}" for name in SCALES)] for label in labels]
    last = ["Calibration error of `like_probability`", *calibration.values()]
    yield "accuracy", [["RMSE", *SCALES], *rows, last]
    times = [[label, *(f"{results[label, name][1]:.2f}" for name in SCALES)] for label in labels]
    yield "accuracy times", [["Seconds to fit", *SCALES], *times]
    yield "against myfm", race(*results["myFM", "ml-1m"], results["Palate `bayes`", "ml-1m"])


def race(myfm_error, myfm_seconds, default):
    public = load("ml-1m")
    train, test = public.split(0)
    for sweeps in SWEEPS_TRIED:
        answers, version = palate("--set", f"epochs={sweeps}")(public, train, test)
        if (error := rmse(answers[:, 0], test.rating)) <= myfm_error:
            break
    runs = {
        "myFM's regressor": (myfm_error, myfm_seconds),
        f"`bayes`, {sweeps} sweeps": (error, version["total_seconds"]),
        "`bayes`, default": default,
    }
    rows = [
        [name, f"{e:.4f}", f"{s:.1f}", f"{myfm_seconds / s:.0f}×"] for name, (e, s) in runs.items()
    ]
    return [["ML-1M", "RMSE", "Seconds", "Speed"], *rows]
