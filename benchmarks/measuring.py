"""How often experiments err, live accuracy against an outside count, and what counting costs."""

import numpy as np

from benchmarks.logs import load_log
from benchmarks.public import load
from benchmarks.replay import ndcg
from benchmarks.service import installation
from benchmarks.serving import SERVER_CORE, TOP, wrk
from palate.activity import VISIT_SECONDS
from tests.palate.test_evidence import share_with_a_winner


def outside_count():
    """Ask before each of the last rows through HTTP, post it, and then train."""
    log = load_log("movietweetings")
    rows, first = log.rows, len(log.rows) * 95 // 100
    rows["starts"] = ~(rows.groupby("user").timestamp.diff() <= VISIT_SECONDS)
    rows["visit"] = rows.groupby("user").starts.cumsum()
    later, errors, gains = rows[first:], [], []
    liked = later[later.liked].groupby(["user", "visit"]).item.agg(set)
    with installation() as palate:
        log.import_into(palate, rows[:first].drop(columns=["starts", "visit"]))
        palate.run("train", "--no-evaluate")
        with palate.serving("--no-trainer") as server:
            client, known = server.client, set(rows.item[:first])
            for row in later.itertuples():
                errors.append(client.predict(row.user, row.item, row.timestamp).rating - row.rating)
                if row.starts and (wanted := liked.get((row.user, row.visit))):
                    listed = client.top(row.user, at=row.timestamp).items
                    gains.append(ndcg([entry.item for entry in listed], wanted))
                if row.item not in known:
                    known.add(row.item)
                    client.put_item(row.item, **log.items[row.item])
                client.rate(row.user, row.item, row.rating, row.timestamp)
            palate.run("train", "--no-evaluate")
            [own] = client.live_accuracy()
    noise = np.std(gains) / len(gains) ** 0.5
    return [
        ["`movietweetings`, last twentieth", "Live accuracy", "Counted outside"],
        ["RMSE", f"{own.rmse:.4f}", f"{np.sqrt(np.mean(np.square(errors))):.4f}"],
        [
            "nDCG@10 at a visit's start",
            f"{own.ndcg_at_10_visit_start:.3f}",
            f"{np.mean(gains):.3f} ± {noise:.3f}",
        ],
    ]


def cost_of_an_experiment():
    public, ratios = load("ml-1m"), []
    with installation() as palate:
        palate.load(public.dataset(public.ratings))
        palate.run("train", "--no-evaluate", "--set", "epochs=20")
        with palate.serving("--no-trainer", prefix=SERVER_CORE) as server:
            wrk(server.url, TOP, seconds=5)
            for name in "abcde":
                plain = wrk(server.url, TOP, seconds=4)
                server.client.start_experiment(name, ["buy"], [{"name": "x"}, {"name": "y"}])
                ratios.append(wrk(server.url, TOP, seconds=4) / plain)
                server.client.stop_experiment(name)
    return [
        ["Top-10 a second, ML-1M", "Ratio"],
        ["With an experiment / without", f"{np.median(ratios):.2f}"],
    ]


def run():
    rows = [
        [f"10% and {rate:.0%}", f"{share_with_a_winner([0.1, rate]):.1%}"] for rate in (0.1, 0.12)
    ]
    yield "experiments", [["Rates", "A winner at some look"], *rows]
    yield "live accuracy", outside_count()
    yield "cost of an experiment", cost_of_an_experiment()
