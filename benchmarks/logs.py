"""The public logs, as tables of user, item, timestamp and perhaps rating or type."""

import gzip
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.public import folder
from tests.support import read_source

DAY = 86_400
LAST_DAY = 1_600_000_000
_SCALES = {"movietweetings": (0, 10), "ml-latest-small": (0.5, 5), "ml-100k": (1, 5)}
REPLAYED = [*_SCALES, "online-retail", "yoochoose"]


class Log(NamedTuple):
    rows: pd.DataFrame
    """In time order, with `liked`."""
    items: dict
    users: dict
    scale: tuple | None = None

    @property
    def kind(self):
        return "ratings" if self.scale else "events"

    def import_into(self, palate, rows, items=None):
        details = [
            {"item": item, **self.items[item]}
            for item in (rows.item.unique() if items is None else items)
            if item in self.items
        ]
        users = [{"user": user, "attributes": given} for user, given in self.users.items()]
        for kind, given in (("items", details), ("users", users)):
            if given:
                pd.DataFrame(given).to_json(palate.home / kind, orient="records", lines=True)
                palate.run("import", palate.home / kind, "--kind", kind)
        rows.drop(columns="liked").to_parquet(palate.home / "rows", index=False)
        scale = ["--scale", "{}:{}".format(*self.scale)] if self.scale else []
        palate.run("import", palate.home / "rows", "--kind", self.kind, *scale)


def _in_time_order(rows, liked=True):
    """Shuffled first, so that the file's order cannot leak through ties."""
    rows = rows.assign(liked=liked).iloc[np.random.default_rng(0).permutation(len(rows))]
    return rows.sort_values("timestamp", kind="stable").reset_index(drop=True)


def _read(path, **options):
    found = {"ratings": [], "users": [], "items": []} | read_source(path, **options)
    items = {item: {"title": own["title"], "genres": own["genres"]} for item, own in found["items"]}
    return found["ratings"], items, {user: own["attributes"] for user, own in found["users"]}


def load_log(name):
    if name in _SCALES:
        ratings, items, users = _read(folder(name))
        rows, (low, high) = (
            pd.DataFrame(ratings, columns=["user", "item", "rating", "timestamp"]),
            _SCALES[name],
        )
        return Log(
            _in_time_order(rows, rows.rating > low + 0.625 * (high - low)),
            items,
            users,
            (low, high),
        )
    items = {}
    if name == "online-retail":
        lines = pd.read_csv(folder(name) / "invoices.csv.gz", dtype=str)
        lines = lines[lines.CustomerID.notna() & (lines.Quantity.astype(float) > 0)]
        seconds = (pd.to_datetime(lines.InvoiceDate) - pd.Timestamp(0)).dt.total_seconds()
        # The file spells 17850 as 17850.0. An import mends that, and a request does not.
        customers = lines.CustomerID.str.removesuffix(".0")
        rows = pd.DataFrame(
            {"user": customers, "item": lines.StockCode, "timestamp": seconds}
        ).drop_duplicates()
        firsts = lines.drop_duplicates("StockCode")
        items = {line.StockCode: {"title": line.Description} for line in firsts.itertuples()}
    elif name == "yoochoose":
        rows = pd.read_csv(
            folder(name) / "clicks.tsv",
            sep="\t",
            header=0,
            dtype=str,
            names=["user", "item", "timestamp"],
        )
        rows = rows.astype({"timestamp": float}).sort_values("timestamp", kind="stable")
        rows = rows.drop_duplicates(["user", "item"]).sort_index()
    else:
        # These have an order and no clock, so each user's last item is dated on the same day.
        [path] = folder(name).glob("sequences.txt*")
        text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        rows = pd.DataFrame(
            [
                (user, item, LAST_DAY - DAY * back)
                for user, *own in map(str.split, text.decode().splitlines())
                for back, item in enumerate(reversed(own))
            ],
            columns=["user", "item", "timestamp"],
        )
        if (folder(name) / "items.csv").exists():
            items = _read(folder(name) / "items.csv", kind="items")[1]
    return Log(_in_time_order(rows.assign(type="view")), items, {})
