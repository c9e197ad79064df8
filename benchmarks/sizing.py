"""Whole commands on generated events, and lists from a million items.

PALATE_TEST_MILLIONS names the sizes, as in 1,10,50.
"""

import os

import numpy as np
import psutil
import pyarrow
import pyarrow.parquet

from benchmarks.public import load
from benchmarks.rules import million_items
from benchmarks.service import installation
from benchmarks.serving import RULES, TOP, latencies, stock

MILLIONS = list(map(int, os.environ.get("PALATE_TEST_MILLIONS", "1,10,50").split(",")))
ITEMS = 100_000
LISTS = {
    "Top-10": TOP,
    "With a filter, a boost and `max_per`": TOP + RULES,
    **{f"`{each}`": f"{TOP}?{each}" for each in ("explain=true", "diversity=0.3", "explore=0.2")},
    **{f"`rank_by={each}`": f"{TOP}?rank_by={each}" for each in ("rating", "trending", "newest")},
    "Similar items": "/items/{user}/similar",
    "Chosen together": "/items/{user}/similar?kind=together",
}


def write_events(path, millions):
    """A hundred to a user, in time order. Users and items are long-tailed."""
    rng, size = np.random.default_rng(0), 10**6
    activity = np.cumsum(rng.lognormal(0, 1, millions * 10_000))
    fame, writer = np.cumsum(1 / (np.arange(ITEMS) + 30.0)), None
    for part in range(millions):
        user, item = (each.searchsorted(rng.random(size) * each[-1]) for each in (activity, fame))
        table = pyarrow.table(
            {
                "user": user,
                "item": np.where(rng.random(size) < 0.5, item - item % 20 + user % 20, item),
                "type": pyarrow.array(["view", "cart", "buy"]).take(
                    rng.choice(3, size, p=[0.9, 0.07, 0.03])
                ),
                "timestamp": (1.7e9 + 3e7 * (part + np.sort(rng.random(size))) / millions).round(3),
            }
        )
        writer = writer or pyarrow.parquet.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def whole_commands(millions):
    with installation() as palate:
        write_events(palate.home / "events", millions)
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


def waits(palate):
    with palate.serving("--no-trainer") as server:
        users = np.random.default_rng(0).permutation(3_000)[:300]
        latencies(server.url, [TOP.format(user=user) for user in users])
        return [
            np.median(latencies(server.url, [path.format(user=u) for u in users]))
            for path in LISTS.values()
        ]


def a_million_items():
    public = load("ml-1m")
    with installation() as palate:
        palate.load(public.dataset(public.ratings))
        stock(palate, public.shape[1])
        palate.run("train", "--no-evaluate")
        with installation() as large:
            million_items(large)
            found = zip(LISTS, waits(palate), waits(large), strict=True)
    rows = [[name, f"{few:.2f}", f"{many:.2f}", f"{many / few:.1f}×"] for name, few, many in found]
    return [["Median ms, one client", "ML-1M", "1,000,000 items", "Ratio"], *rows]


def run():
    header = ["Events", "Import s", "Train s", "Train MB", "SQLite MB", "Artefact MB"]
    yield "sizing", [[*header, "API worker MB"], *map(whole_commands, MILLIONS)]
    yield "million items", a_million_items()
