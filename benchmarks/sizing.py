"""Whole commands on large generated data: time, memory, and lists from a million items."""

import numpy as np
import psutil

from benchmarks.generated import long_tailed
from benchmarks.public import load
from benchmarks.service import installation
from benchmarks.serving import TOP, latencies

SHAPES = [(10**7, 100_000, 40_000), (10**7, 100_000, 1_000_000), (5 * 10**7, 500_000, 100_000)]
LISTS = {
    "Top-10": TOP,
    "Top-10 of a genre that 100 items have": TOP + "?genre=rare",
    "Top-10 by rating": TOP + "?rank_by=rating",
    "Similar items": "/items/{user}/similar",
}


def megabytes_on_disk(paths):
    return sum(path.stat().st_size for path in paths) / 2**20


def measure(label, data):
    with installation() as palate:
        imported, version = palate.load(data), palate.run("train", "--no-evaluate")
        with palate.serving("--no-trainer") as server:
            users = np.random.default_rng(0).permutation(3_000)[:200]
            paths = {
                name: [path.format(user=user) for user in users] for name, path in LISTS.items()
            }
            latencies(server.url, paths["Top-10"])
            waits = [np.mean(latencies(server.url, each)) for each in paths.values()]
            serving = psutil.Process(server.pid).memory_info().rss / 2**20
        sizes = [
            *(imported["seconds"], imported["megabytes"], version["seconds"], version["megabytes"]),
            megabytes_on_disk(palate.home.glob("palate.db*")),
            megabytes_on_disk(palate.home.glob("artefacts/*/*")),
            serving,
        ]
    counts = [f"{count:,}" for count in (data.size, data.users, data.items)]
    return [label, *counts, *(f"{size:,.0f}" for size in sizes)], waits


def run():
    public = load("ml-1m")
    found = [measure("ML-1M", public.dataset(public.ratings))]
    found += [measure("Generated", long_tailed(*shape)) for shape in SHAPES]
    header = ["Data", "Ratings", "Users", "Items", "Import s", "Import MB", "Train s", "Train MB"]
    yield (
        "sizing",
        [[*header, "SQLite MB", "Artefact MB", "API worker MB"], *(row for row, _ in found)],
    )
    rows = [
        [name, f"{small:.2f}", f"{large:.2f}", f"{large / found[0][1][0]:.1f}×"]
        for name, small, large in zip(LISTS, found[0][1], found[2][1], strict=True)
    ]
    yield (
        "million items",
        [["Mean ms, one client", "ML-1M", "1,000,000 items", "Against ML-1M's top-10"], *rows],
    )
