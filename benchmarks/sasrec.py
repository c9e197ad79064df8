"""RecTools' SASRec on a log's last items. It runs in an environment of its own: see `next_item`."""

import json
import sys
import time

import numpy as np
import pandas as pd
from rectools.dataset import Dataset
from rectools.models import SASRecModel

_MOST_EPOCHS, _PATIENCE = 40, 2

rows = pd.read_csv(sys.argv[1], dtype={"user": str, "item": str})
rows = rows.rename(columns={"user": "user_id", "item": "item_id"})
rows = rows.assign(weight=1.0, datetime=pd.to_datetime(rows.timestamp, unit="s"))
is_last = rows.timestamp == rows.timestamp.max()
dataset, last = Dataset.construct(rows[~is_last]), rows[is_last]
model = SASRecModel(
    n_factors=64,
    n_blocks=2,
    dropout_rate=0.3,
    session_max_len=20,
    loss="sampled_softmax",
    n_negatives=128,
    lr=0.002,
)
seconds, results = 0.0, []
for epoch in range(1, _MOST_EPOCHS + 1):
    started = time.perf_counter()
    model.fit_partial(dataset, min_epochs=1, max_epochs=1)
    seconds += time.perf_counter() - started
    hits = model.recommend(last.user_id, dataset, k=10, filter_viewed=True).merge(
        last, on=["user_id", "item_id"]
    )
    results.append(
        {
            "ndcg": (1 / np.log2(hits["rank"] + 1)).sum() / len(last),
            "seconds": seconds,
            "epochs": epoch,
        }
    )
    print(results[-1], file=sys.stderr, flush=True)
    best = max(results, key=lambda result: result["ndcg"])
    if epoch >= best["epochs"] + _PATIENCE:
        break
print(json.dumps(best))
