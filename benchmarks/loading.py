"""Imports and batches against the database's own bulk load into the same indexed table."""

import sqlite3
from contextlib import closing

import numpy as np
import psycopg

from benchmarks.peers import timed
from benchmarks.public import load
from benchmarks.service import installation
from palate.contract.limits import BATCH


def bulk_load(palate, batches):
    """A synced commit for each batch."""
    palate.run("settings", "--scale", "1:5")
    url = palate.env["PALATE_DATABASE_URL"]
    with closing(psycopg.connect(url) if url else sqlite3.connect(palate.home / "palate.db")) as db:

        def insert():
            for rows in batches:
                if url:
                    with db.cursor().copy("COPY palate_ratings FROM STDIN") as copy:
                        for row in rows:
                            copy.write_row(row)
                else:
                    db.executemany("INSERT INTO palate_ratings VALUES (?, ?, ?, ?)", rows)
                db.commit()

        if not url:
            db.execute("PRAGMA synchronous = FULL")
        return timed(insert)[1]


def by_command(palate, frame):
    frame.to_csv(palate.home / "ratings.csv", index=False)
    return palate.run("import", palate.home / "ratings.csv")["seconds"]


def by_client(palate, frame):
    records = frame.to_dict("records")
    with palate.serving("--no-trainer") as server:
        return timed(server.client.rate_many, records)[1]


def run():
    ratings = load("ml-1m").ratings
    ratings = ratings.assign(timestamp=10**9 + np.arange(len(ratings)))
    shuffled = ratings.sample(frac=1, random_state=0)
    jobs = {
        "`palate import`, 1M rows by user": (by_command, ratings, len(ratings)),
        "`palate import`, 1M rows shuffled": (by_command, shuffled, len(ratings)),
        "Batches of 10,000, 300,000 rows by user": (by_client, ratings[:300_000], BATCH),
        "Batches of 10,000, 300,000 rows shuffled": (by_client, shuffled[:300_000], BATCH),
    }
    table = []
    for name, (ours, frame, size) in jobs.items():
        rows = list(frame.itertuples(index=False, name=None))
        table.append([name])
        for database in ("SQLite", "Postgres"):
            with installation(database) as palate:
                bulk = bulk_load(palate, [rows[n : n + size] for n in range(0, len(rows), size)])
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
