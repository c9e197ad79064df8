"""Whole commands on generated events, and lists from a million items.

PALATE_TEST_MILLIONS names the sizes, as in 1,10,50.
"""

import os
from contextlib import closing
from functools import partial
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow
import pyarrow.parquet

from benchmarks.public import load
from benchmarks.rules import MILLION, million_items
from benchmarks.service import installation
from benchmarks.serving import RULES, TOP, latencies, stock
from palate.contract.schemas import ListOptions, SimilarOptions
from palate.settings import Settings
from palate.signals import similar
from palate.store import open_database
from palate_app.serving.live import LiveModel

MILLIONS = list(map(int, os.environ.get("PALATE_TEST_MILLIONS", "1,10,50").split(",")))
ITEMS = 100_000
RANKINGS = ("rating", "trending", "newest", "informative")
LISTS = {
    "Top-10": TOP,
    "With a filter, a boost and `max_per`": TOP + RULES,
    **{f"`{each}`": f"{TOP}?{each}" for each in ("explain=true", "diversity=0.3", "explore=0.2")},
    **{f"`rank_by={each}`": f"{TOP}?rank_by={each}" for each in RANKINGS},
    "Similar items": "/items/{user}/similar",
    "Chosen together": "/items/{user}/similar?kind=together",
}


def write_events(path, events):
    """A hundred to a user, in time order. Users and items are long-tailed."""
    rng, size = np.random.default_rng(0), min(events, 10**6)
    parts, items = events // size, min(events // 10, ITEMS)
    activity = np.cumsum(rng.lognormal(0, 1, events // 100))
    fame, writer = np.cumsum(1 / (np.arange(items) + 30.0)), None
    for part in range(parts):
        user, item = (each.searchsorted(rng.random(size) * each[-1]) for each in (activity, fame))
        table = pyarrow.table(
            {
                "user": user,
                "item": np.where(rng.random(size) < 0.5, item - item % 20 + user % 20, item),
                "type": pyarrow.array(["view", "cart", "buy"]).take(
                    rng.choice(3, size, p=[0.9, 0.07, 0.03])
                ),
                "timestamp": (1.7e9 + 3e7 * (part + np.sort(rng.random(size))) / parts).round(3),
            }
        )
        writer = writer or pyarrow.parquet.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def whole_commands(millions):
    with installation() as palate:
        write_events(palate.home / "events", millions * 10**6)
        imported = palate.run("import", palate.home / "events", "--kind", "events")
        version = palate.run("train")
        assert version["data"]["events"] == imported["stored"]
        with palate.serving("--no-trainer") as server:
            latencies(server.url, [TOP.format(user=user) for user in range(1_000)])
            serving = psutil.Process(server.pid).memory_info().rss / 2**20
        on_disk = [
            sum(path.stat().st_size for path in palate.home.glob(pattern)) / 2**20
            for pattern in ("palate.db", "artefacts/*/*")
        ]
    sizes = imported["seconds"], version["seconds"], version["megabytes"]
    return [f"{size:,.0f}" for size in (millions * 10**6, *sizes, *on_disk, serving)]


def postgres_imports():
    rows = [["Events", "Import s, Postgres", "Import MB"]]
    for millions in (MILLIONS[0], MILLIONS[-1]):
        with installation("Postgres") as palate:
            write_events(palate.home / "events", millions * 10**6)
            done = palate.run("import", palate.home / "events", "--kind", "events")
        rows.append([f"{n:,.0f}" for n in (millions * 10**6, done["seconds"], done["megabytes"])])
    return rows


def waits(palate):
    with palate.serving("--no-trainer") as server:
        users = np.random.default_rng(0).permutation(3_000)[:300]
        latencies(server.url, [TOP.format(user=user) for user in users])
        return [
            np.median(latencies(server.url, [path.format(user=u) for u in users]))
            for path in LISTS.values()
        ]


def recalls(palate):
    """The share of the exact ten that the search of the best-known items finds."""
    settings = Settings(home=palate.home, database_url=None)
    with closing(open_database(settings)) as db:
        (live := LiveModel(db, settings, palate.home / "scratch")).refresh()
        served, rng = live.recommender, np.random.default_rng(0)
        users = served.profiles.current(map(str, range(100)))
    nobody, by_rating = users["0"], ListOptions(rank_by="rating")
    fame = 1 / (np.arange(MILLION) + 30.0)
    asked = {
        "`rank_by=rating`": [partial(served.top, *user, by_rating) for user in users.items()],
        **{
            f"Similar, for items drawn {how}": [
                partial(served.similar, str(item), nobody, SimilarOptions(seen="include"))
                for item in rng.choice(MILLION, 100, p=chances)
            ]
            for how, chances in (("by popularity", fame / fame.sum()), ("evenly", None))
        },
    }
    rows = []
    for name, lists in asked.items():
        found = [set(make().rows) for make in lists]
        with patch.object(similar, "_SEARCHED_WHOLE", 2 * MILLION):
            shared = [len(own & set(make().rows)) for own, make in zip(found, lists, strict=True)]
        rows.append([name, f"{np.mean(shared) / 10:.2f}"])
    return [["A hundred lists from 1,000,000 items", "Recall at 10"], *rows]


def a_million_items():
    public = load("ml-1m")
    with installation() as palate:
        palate.load(public.dataset(public.ratings))
        stock(palate, public.shape[1])
        palate.run("train", "--no-evaluate")
        with installation() as large:
            million_items(large)
            found = zip(LISTS, waits(palate), waits(large), strict=True)
            yield "recall", recalls(large)
    rows = [[name, f"{few:.2f}", f"{many:.2f}", f"{many / few:.1f}×"] for name, few, many in found]
    yield "million items", [["Median ms, one client", "ML-1M", "1,000,000 items", "Ratio"], *rows]


def run():
    header = [
        "Events",
        "Import s",
        "Train s",
        "Train MB",
        "SQLite MB",
        "Artefact MB",
    ]
    yield "sizing", [[*header, "API worker MB"], *map(whole_commands, MILLIONS)]
    yield "postgres imports", postgres_imports()
    yield from a_million_items()
