"""Each user's last item, held out. PALATE_TEST_RECTOOLS names a Python with `rectools[torch]`."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.logs import LAST_DAY, load_log
from benchmarks.peers import ease, implicit_als
from benchmarks.replay import ndcg
from benchmarks.service import installation


def palate_ndcg(log, with_items):
    """And the seconds that a whole default `palate train` took."""
    is_last = log.rows.timestamp == LAST_DAY
    with installation() as palate:
        log.import_into(palate, log.rows[~is_last], log.items if with_items else [])
        seconds = palate.run("train")["seconds"]
        with palate.serving("--no-trainer") as server:

            def gain(row):
                return ndcg(
                    [e.item for e in server.client.top(row.user, at=LAST_DAY).items], {row.item}
                )

            return np.mean([gain(row) for row in log.rows[is_last].itertuples()]), seconds


def peer_ndcgs(log):
    users, columns = (pd.factorize(log.rows[name])[0] for name in ("user", "item"))
    is_last = (log.rows.timestamp == LAST_DAY).to_numpy()
    shape = users.max() + 1, columns.max() + 1
    table = sparse.csr_array(
        (np.ones((~is_last).sum(), "f4"), (users[~is_last], columns[~is_last])), shape
    )
    with threadpool_limits(1, "blas"):
        als = implicit_als(table, factors=64, ridge=30, alpha=3)
    likes = table.sum(axis=0)
    for score in (lambda rows: np.tile(likes, (rows.shape[0], 1)), ease(table, ridge=400), als):
        gains = []
        for some in np.array_split(np.flatnonzero(is_last), 20):
            scores = score(own := table[users[some]])
            scores[own.nonzero()] = -np.inf
            places = (scores >= scores[np.arange(len(some)), columns[some], None]).sum(axis=1)
            gains += list((places <= 10) / np.log2(places + 1))
        yield f"{np.mean(gains):.4f}"


def sasrec(log):
    with tempfile.TemporaryDirectory() as folder:
        log.rows.to_csv(f"{folder}/rows.csv", index=False)
        command = [
            os.environ["PALATE_TEST_RECTOOLS"],
            "-P",
            Path(__file__).with_name("sasrec.py"),
            "rows.csv",
        ]
        return json.loads(subprocess.check_output(command, cwd=folder).splitlines()[-1])


def run():
    beauty, order = load_log("amazon-beauty"), load_log("ml-1m-order")
    (plain, seconds), (described, _), (ordered, _) = (
        palate_ndcg(*each) for each in [(beauty, False), (beauty, True), (order, False)]
    )
    print(plain, seconds, described, ordered, flush=True)
    rival = sasrec(beauty)
    yield (
        "next item",
        [
            [
                "nDCG@10",
                "Palate",
                "With the items file",
                "SASRec",
                "Most liked",
                "EASE",
                "implicit's ALS",
            ],
            [
                "`amazon-beauty`",
                f"{plain:.4f}",
                f"{described:.4f}",
                f"{rival['ndcg']:.4f}",
                *peer_ndcgs(beauty),
            ],
            ["`ml-1m-order`", f"{ordered:.4f}", "", "not run", *peer_ndcgs(order)],
        ],
    )
    yield (
        "against sasrec",
        [
            ["`amazon-beauty`", "Seconds", "Speed"],
            [f"SASRec, to its best at epoch {rival['epochs']}", f"{rival['seconds']:.0f}", "1×"],
            [
                "`palate train`, whole process",
                f"{seconds:.1f}",
                f"{rival['seconds'] / seconds:.0f}×",
            ],
        ],
    )
