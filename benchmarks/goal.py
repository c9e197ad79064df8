"""Whether views and carts help to predict purchases, on `retailrocket`."""

import numpy as np
import pandas as pd

from benchmarks.public import folder
from benchmarks.replay import ndcg
from benchmarks.service import installation


def run():
    rows = pd.read_csv(
        folder("retailrocket") / "events.csv", header=0, dtype=str, names=["user", "item", "type"]
    )
    bought = rows[rows.type == "transaction"].drop_duplicates()
    held = bought[np.random.default_rng(0).random(len(bought)) < 0.2]
    known = rows[~(rows.user + " " + rows.item).isin(held.user + " " + held.item)]
    table = [["Trained on", "nDCG@10"]]
    for name, given in {
        "Purchases": known[known.type == "transaction"],
        "Purchases, carts and views": known,
    }.items():
        with installation() as palate:
            given.to_csv(palate.home / "events", index=False)
            palate.run("import", palate.home / "events", "--kind", "events")
            palate.run("settings", "--goal", "transaction")
            palate.run("train", "--no-evaluate")
            with palate.serving("--no-trainer") as server:
                gains = [
                    ndcg([entry.item for entry in server.client.top(user).items], wanted)
                    for user, wanted in held.groupby("user").item.agg(set).items()
                ]
        table.append([name, f"{np.mean(gains):.3f}"])
    yield "goal", table
