"""The last tenth of each log, sent through HTTP in order, with a question before each row."""

import os
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.logs import DAY, REPLAYED, load_log
from benchmarks.peers import ease, implicit_als
from benchmarks.service import installation

BLOCKS = 4
WITHIN_VISITS = 3_000
HALF_LIVES = DAY * np.array([0.25, 1, 4, 21, 120, np.inf])
WEIGHTS = 1 / np.log2(np.arange(10) + 2)
RETURNING = {"online-retail"}


def ndcg(listed, wanted):
    return (
        sum(w for w, item in zip(WEIGHTS, listed, strict=False) if item in wanted)
        / WEIGHTS[: len(wanted)].sum()
    )


class Replay:
    def __init__(self, name):
        self.name, self.log = name, load_log(name)
        rows = self.rows = self.log.rows
        self.edges = np.linspace(0.9 * len(rows), len(rows), BLOCKS + 1).astype(int)
        is_start = ~(rows.groupby("user").timestamp.diff() <= 1800)
        self.visits = is_start.groupby(rows.user).cumsum()
        liked = rows[rows.liked].groupby(["user", self.visits]).item.agg(set).to_dict()
        later = rows.index >= self.edges[0]
        within = np.flatnonzero(later & ~is_start & rows.liked)
        self.questions = {
            n: ("within", {rows.item[n]})
            for n in np.random.default_rng(0).permutation(within)[:WITHIN_VISITS].tolist()
        }
        for n in np.flatnonzero(later & is_start).tolist():
            if wanted := liked.get((rows.user[n], self.visits[n])):
                self.questions[n] = "start", wanted

    def score(self, lists):
        gains = defaultdict(list)
        for n, (moment, wanted) in self.questions.items():
            gains[moment].append(ndcg(lists[n], wanted))
        return np.mean(gains["start"]), np.mean(gains["within"])

    def through_http(self, *options):
        """The lists, and the RMSE of the ratings as predicted just before they were posted."""
        log, lists, errors = self.log, {}, []
        with installation() as palate:
            log.import_into(palate, known := self.rows[: self.edges[0]])
            described = set(known.item)
            with palate.serving("--no-trainer") as server:
                client = server.client
                for n, row in enumerate(
                    self.rows[self.edges[0] :].to_dict("records"), self.edges[0]
                ):
                    user, item, at, _ = row["user"], row["item"], row["timestamp"], row.pop("liked")
                    if n in self.edges:
                        client.activate(palate.run("train", "--no-evaluate", *options)["version"])
                    if n in self.questions:
                        lists[n] = [entry.item for entry in client.top(user, at=at).items]
                    if item not in described and item in log.items:
                        described.add(client.put_item(item, **log.items[item]).id)
                    if log.scale:
                        errors.append(client.predict(user, item, at).rating - row["rating"])
                    (client.rate_many if log.scale else client.track_many)([row])
        return lists, np.sqrt(np.mean(np.square(errors))) if errors else None

    def peers(self):
        """Lists by name. Trends are live, and the models fold in each history as it stands."""
        users, (columns, items) = pd.factorize(self.rows.user)[0], pd.factorize(self.rows.item)
        trends, then = np.zeros((len(HALF_LIVES), len(items))), 0
        own, in_visit, visit, lists = defaultdict(Counter), defaultdict(list), {}, defaultdict(dict)
        returning, models = self.name in RETURNING, {}
        for n, (user, column, at, liked, number) in enumerate(
            zip(users, columns, self.rows.timestamp, self.rows.liked, self.visits, strict=True)
        ):
            if visit.get(user) != number:
                visit[user], in_visit[user] = number, []
            if n in self.edges:
                table = sparse.csr_array(
                    (np.ones(n), (users[:n], columns[:n])), (users.max() + 1, len(items))
                )
                table.data[:] = 1
                models = {
                    "EASE": ease(table, ridge=400),
                    "implicit's ALS": implicit_als(table, factors=64, ridge=30, alpha=3),
                }
            if n in self.questions:
                history = np.zeros(len(items), np.float32)
                history[list(own[user])] = 1
                scores = {("simple", k): trend.copy() for k, trend in enumerate(trends)}
                if returning:
                    counts = np.zeros(len(items))
                    counts[list(own[user])] = list(own[user].values())
                    scores |= {
                        ("simple", k + 10): counts + t / (t.max() + 1) for k, t in enumerate(trends)
                    }
                for name, model in models.items():
                    scores[name] = model(history[None])[0] if own[user] else trends[-1].copy()
                for name, score in scores.items():
                    score[in_visit[user] if returning else list(own[user])] = -np.inf
                    best = np.argpartition(-score, 10)[:10]
                    lists[name][n] = items[best[np.argsort(-score[best])]].tolist()
            own[user][column] += 1
            in_visit[user].append(column)
            if at - then > 600:
                trends *= (0.5 ** ((at - then) / HALF_LIVES))[:, None]
                then = at
            trends[:, column] += liked
        return lists


def run():
    table, errors = (
        [
            [
                "nDCG@10, at a visit's start / within it",
                "Palate",
                "Simple list",
                "EASE",
                "implicit's ALS",
            ]
        ],
        [["Replay RMSE", "`bayes`"]],
    )
    for name in os.environ.get("PALATE_TEST_LOGS", ",".join(REPLAYED)).split(","):
        replay = Replay(name)
        lists, rmse = replay.through_http()
        with threadpool_limits(1, "blas"):
            peers = {peer: replay.score(each) for peer, each in replay.peers().items()}
        simple = np.max([scores for peer, scores in peers.items() if "simple" in peer], axis=0)
        figures = [replay.score(lists), simple, peers["EASE"], peers["implicit's ALS"]]
        table.append([f"`{name}`", *("{:.3f} / {:.3f}".format(*each) for each in figures)])
        errors += [[f"`{name}`", f"{rmse:.4f}"]] if rmse else []
    yield "replay", table
    yield "replay ratings", errors
