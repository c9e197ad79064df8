"""What the rules cost, how new items and new users fare, and filters on a million items."""

import threading
import time
from itertools import count
from urllib.parse import quote

import numpy as np

from benchmarks.generated import long_tailed
from benchmarks.logs import LAST_DAY, load_log
from benchmarks.public import load
from benchmarks.replay import ndcg
from benchmarks.service import installation, trained_server
from benchmarks.serving import latencies, stock
from palate import Client

STRENGTHS = (0.25, 0.5, 1)
MILLION = 10**6


def ids(answer):
    return [entry.item for entry in answer.items]


def costs(name):
    """Each user's last liked row is held out, and asked for at its time."""
    log = load_log(name)
    lasts = log.rows[log.rows.liked].groupby("user").tail(1)
    known = log.rows[
        log.rows.index < log.rows.user.map(dict(zip(lasts.user, lasts.index, strict=True)))
    ]
    famous = set(known.item.value_counts().index[:100])
    with installation() as palate:
        log.import_into(palate, known)
        palate.run("train", "--no-evaluate")
        with palate.serving("--no-trainer") as server:
            for options in [{}, *({o: s} for o in ("novelty", "diversity") for s in STRENGTHS)]:
                asked = [
                    (ids(server.client.top(row.user, at=row.timestamp, **options)), {row.item})
                    for row in lasts.itertuples()
                ]
                share = np.mean([item in famous for listed, _ in asked for item in listed])
                label = ", ".join(f"`{key}={value}`" for key, value in options.items())
                yield label or "Neither", f"{np.mean([ndcg(*e) for e in asked]):.3f} ({share:.0%})"


def unseen_items():
    log = load_log("amazon-beauty")
    unseen = (
        np.random.default_rng(0).choice(sorted(log.items), len(log.items) // 10, False).tolist()
    )
    is_last, is_unseen = log.rows.timestamp == LAST_DAY, log.rows.item.isin(unseen)
    with installation() as palate:
        log.import_into(palate, log.rows[~is_last & ~is_unseen], log.items)
        palate.run("train", "--no-evaluate")
        with palate.serving("--no-trainer") as server:
            top = server.client.top
            server.client.put_items({"id": item, "attributes": {"new": True}} for item in unseen)
            rows = list(log.rows[is_last & is_unseen].itertuples())
            gains = [
                [ndcg(ids(top(row.user, at=LAST_DAY, **given)), {row.item}) for row in rows]
                for given in ({"candidates": unseen}, {"filter": "new"})
            ]
    return [f"{gain:.3f}" for gain in np.mean(gains, axis=1)]


def questions():
    """A fifth of the users are new. No film of either set of questions is listed or counted."""
    public = load("ml-1m")
    ratings = public.ratings
    is_new = np.random.default_rng(0).random(ratings.user.max() + 1)[ratings.user] < 0.2
    with trained_server(public.dataset(ratings[~is_new])) as (client, _):
        sets = [
            [],
            list(map(str, ratings[~is_new].item.value_counts().index[:5])),
            ids(client.top(n=5, rank_by="informative")),
        ]
        barred, gains = [*sets[1], *sets[2]], []
        for _, own in ratings[is_new].groupby("user"):
            given = dict(zip(map(str, own.item), own.rating.tolist(), strict=True))
            if liked := {item for item, stars in given.items() if stars >= 4} - set(barred):
                answers = ({item: given[item] for item in each if item in given} for each in sets)
                gains.append(
                    [ndcg(ids(client.top_for_visitor(a, exclude=barred)), liked) for a in answers]
                )
    return [f"{gain:.3f}" for gain in np.mean(gains, axis=0)]


def million_items(palate):
    """Generated ratings of a million items that have a price, a brand and a stock."""
    palate.load(long_tailed(2 * MILLION, 20_000, MILLION))
    stock(palate, MILLION)
    palate.run("train", "--no-evaluate", "--set", "epochs=20")


def change_stock(url, stop, made):
    rng, started = np.random.default_rng(0), time.perf_counter()
    with Client(url, "key") as client:
        while not stop.wait(max(started + len(made) / 100 - time.perf_counter(), 0)):
            given = {"stock": int(rng.integers(50)), "price": rng.uniform(0, 100)}
            client.put_item(int(rng.integers(MILLION)), attributes=given)
            made.append(time.perf_counter())


def filters(url):
    fresh = count()
    conditions = {
        "None": lambda: "",
        "Half pass": lambda: "price < 50",
        "A hundred pass": lambda: "brand = 'b77'",
        "Never seen before": lambda: (
            f"price < {20 + next(fresh) / 100} AND stock > 0 AND brand != 'b1'"
        ),
    }
    stop, made = threading.Event(), []
    (writer := threading.Thread(target=change_stock, args=(url, stop, made))).start()
    found = {name: [] for name in conditions}
    for _ in range(5):
        for name, text in conditions.items():
            paths = [f"/users/{user}/top?filter={quote(text())}" for user in range(200)]
            found[name] += list(latencies(url, paths))
    stop.set()
    writer.join()
    usual = np.median(found["None"])
    rows = [
        [name, f"{np.median(ms):.2f}", f"{np.median(ms) / usual:.1f}×"]
        for name, ms in found.items()
    ]
    rate = len(made) / (made[-1] - made[0])
    return [[f"Filter, with {rate:.0f} changes a second", "Median ms", "Ratio"], *rows]


def run():
    names = ("ml-latest-small", "online-retail")
    films, shop = (dict(costs(name)) for name in names)
    rows = [[label, films[label], shop[label]] for label in films]
    yield (
        "rules",
        [["nDCG@10 (share of the hundred most popular)", *(f"`{n}`" for n in names)], *rows],
    )
    yield (
        "unseen items",
        [["nDCG@10", "As `candidates`", "By `filter`"], ["Palate", *unseen_items()]],
    )
    yield (
        "questions",
        [["nDCG@10", "No answers", "The most rated", "`informative`"], ["ML-1M", *questions()]],
    )
    with installation() as palate:
        million_items(palate)
        with palate.serving("--no-trainer") as server:
            yield "filters", filters(server.url)
