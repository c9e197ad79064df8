"""Imports and batches against the database's own bulk load into the same indexed table."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import psycopg

from benchmarks.peers import timed
from benchmarks.public import load
from benchmarks.service import installation
from palate.contract.limits import BATCH

SENDERS = {"ratings": "rate_many", "events": "track_many"}


def bulk_load(palate, table, batches):
    """A synced commit for each batch."""
    palate.run("settings", "--scale", "1:5")
    url = palate.env["PALATE_DATABASE_URL"]
    with closing(psycopg.connect(url) if url else sqlite3.connect(palate.home / "palate.db")) as db:

        def insert():
            for rows in batches:
                if url:
                    with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                        for row in rows:
                            copy.write_row(row)
                else:
                    db.executemany(
                        f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows
                    )
                db.commit()

        if not url:
            db.execute("PRAGMA synchronous = FULL")
        return timed(insert)[1]


def kind_of(frame):
    return "ratings" if "rating" in frame else "events"


def as_stored(frame):
    if "type" in frame:
        columns = {"user": frame.user, "at": frame.timestamp * 10**6, "item": frame.item}
        frame = pd.DataFrame(columns).assign(type=2, value=None, list_id=None)
    return list(frame.itertuples(index=False, name=None))


def by_command(palate, frame):
    frame.to_csv(palate.home / "ratings.csv", index=False)
    return palate.run("import", palate.home / "ratings.csv", "--kind", kind_of(frame))["seconds"]


def by_client(palate, frame):
    records = frame.to_dict("records")
    with palate.serving("--no-trainer") as server:
        return timed(getattr(server.client, SENDERS[kind_of(frame)]), records)[1]


def by_client_with_a_model(palate, frame):
    """Each user's first contact with an item then also goes to the live trends."""
    by_command(palate, frame[:2_000].assign(type="other"))
    palate.run("train", "--no-evaluate")
    return by_client(palate, frame)


def run():
    ratings = load("ml-1m").ratings
    ratings = ratings.assign(timestamp=10**9 + np.arange(len(ratings)))
    shuffled = ratings.sample(frac=1, random_state=0)
    events = shuffled.drop(columns="rating").assign(type="view", timestamp=ratings.timestamp.values)
    jobs = {
        "`palate import`, 1M ratings by user": (by_command, ratings, len(ratings)),
        "`palate import`, 1M events in time order": (by_command, events, len(events)),
        "Batches of 10,000, 300,000 ratings by user": (by_client, ratings[:300_000], BATCH),
        "Batches of 10,000, 300,000 events in time order": (by_client, events[:300_000], BATCH),
        "The same, once there is a model": (by_client_with_a_model, events[:300_000], BATCH),
    }
    table = []
    for name, (ours, frame, size) in jobs.items():
        rows = as_stored(frame)
        table.append([name])
        for database in ("SQLite", "Postgres"):
            with installation(database) as palate:
                bulk = bulk_load(
                    palate,
                    f"palate_{kind_of(frame)}",
                    [rows[n : n + size] for n in range(0, len(rows), size)],
                )
            with installation(database) as palate:
                own = ours(palate, frame)
            table[-1].append(f"{own:.1f} s / {bulk:.1f} s = {own / bulk:.1f}×")
    rows = []
    for name, frame in (("By user", ratings), ("Shuffled", shuffled)):
        rows.append([name])
        for database in ("SQLite", "Postgres"):
            with installation(database) as palate:
                first, again = by_command(palate, frame), by_command(palate, frame)
            rows[-1].append(f"{first:.1f} s / {again:.1f} s = {first / again:.1f}×")
    yield "importing again", [["First / again, 1M rows", "SQLite", "Postgres"], *rows]
    yield "loading", [["Palate / bulk load", "SQLite", "Postgres"], *table]
