"""This checkout against an earlier release, whose command PALATE_TEST_RELEASE names, on ML-1M."""

import os
from contextlib import ExitStack

import numpy as np

from benchmarks.public import load
from benchmarks.service import installation, predictions
from benchmarks.serving import READS, RULES, SERVER_CORE, TOP, wrk
from tests.support import PALATE

MODELS = ["mf-mpc", "bcs-user-item", "bayes"]


def alternating(measure, both, rounds):
    """The median of our figure over the release's, taking turns to go first."""
    ratios = []
    for turn in range(rounds):
        order = -1 if turn % 2 else 1
        theirs, ours = [measure(each) for each in both[::order]][::order]
        ratios.append(ours / theirs)
    return f"{np.median(ratios):.2f}×"


def serving(stack, both):
    return [stack.enter_context(each.serving("--no-trainer", prefix=SERVER_CORE)) for each in both]


def request_times(both, paths):
    with ExitStack() as stack:
        urls = [server.url for server in serving(stack, both)]
        for name, path in paths.items():
            yield [name, alternating(lambda url, p=path: 1 / wrk(url, p, seconds=1), urls, 9), ""]


def run():
    public, rows = load("ml-1m"), []
    train, test = public.split(0)
    with (
        installation(command=os.environ["PALATE_TEST_RELEASE"]) as release,
        installation(command=PALATE) as checkout,
    ):
        both = [release, checkout]
        for each in both:
            each.load(public.dataset(train))
        for model in MODELS:
            ratio = alternating(lambda p, m=model: p.run("train", "--model", m)["seconds"], both, 5)
            with ExitStack() as stack:
                old, new = (predictions(s.client, test[:20_000]) for s in serving(stack, both))
            rows.append(
                [f"`palate train --model {model}`", ratio, f"{abs(old - new)[:, 0].max():g}"]
            )
        rows += request_times(both, {n: path for n, path in READS.items() if RULES not in path})
        for each in both:
            each.env["PALATE_CACHE_MEGABYTES"] = "0"
        rows += request_times(both, {"Top-10, no user cached": TOP})
    yield "release", [["ML-1M", "Time, against 0.1.0", "Largest change in a rating"], *rows]
