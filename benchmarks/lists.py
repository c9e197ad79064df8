"""nDCG@10 against most-liked, EASE and implicit's ALS. Palate's lists come through HTTP."""

from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers import ease, implicit_als
from benchmarks.public import SCALES, load
from benchmarks.replay import ndcg as ndcg_of
from benchmarks.service import list_from, trained_server

GRIDS = {
    "EASE": [partial(ease, ridge=ridge) for ridge in (10, 100, 200, 400, 800, 1600)],
    "implicit ALS": [
        partial(implicit_als, factors=factors, ridge=ridge, alpha=3)
        for factors, ridge in product((64, 128), (5, 15, 30, 50))
    ],
}
TOO_WIDE_FOR_PEERS = ("ml-latest-small", "movietweetings")


def ndcg(public, test, list_for):
    """Every unrated item is a candidate, and a hit is a held-out like."""
    liked = test[test.rating > public.scale.threshold].groupby("user").item.agg(set)
    return np.mean([ndcg_of(list_for(user), wanted) for user, wanted in liked.items()])


def best_by(scores, train):
    scores[train.user, train.item] = -np.inf
    best = np.argpartition(-scores, 10, axis=1)[:, :10]
    return lambda user: best[user][np.argsort(-scores[user, best[user]])]


def most_liked(public, train):
    likes = public.dataset(train).likes.astype("f4")
    return best_by(np.tile(likes, (public.shape[0], 1)), train)


def peer_ndcg(public, train, test, scorer, liked_only):
    given = train[train.rating > public.scale.threshold] if liked_only else train
    table = public.rows(given.assign(rating=1)).table(public.shape[1])
    return ndcg(public, test, best_by(scorer(table)(table), train))


def tuned(public, train, test, grid):
    """Training data chooses the settings, and whether to learn from likes or all ratings."""
    held = np.random.default_rng(1).random(len(train)) < 0.1
    inner = partial(peer_ndcg, public, train[~held], train[held])
    return peer_ndcg(
        public, train, test, *max(product(grid, (True, False)), key=lambda c: inner(*c))
    )


def run():
    table = {name: [] for name in ("Palate", "Most liked", *GRIDS)}
    for name in SCALES:
        public = load(name)
        train, test = public.split(0)
        with trained_server(public.dataset(train)) as (client, _):
            table["Palate"].append(ndcg(public, test, list_from(client)))
        table["Most liked"].append(ndcg(public, test, most_liked(public, train)))
        for peer, grid in GRIDS.items():
            with threadpool_limits(None if peer == "EASE" else 1, "blas"):
                skipped = name in TOO_WIDE_FOR_PEERS
                table[peer].append(None if skipped else tuned(public, train, test, grid))
    rows = [[name, *(f"{v:.4f}" if v else "not run" for v in row)] for name, row in table.items()]
    yield "lists", [["nDCG@10", *SCALES], *rows]
