"""Record a small home as a release writes it, with what that release answers.

    python -m tests.released.record THAT_RELEASES_COMMAND NAME

This writes NAME-sqlite.zip and NAME-postgres.zip here. It needs PALATE_TEST_POSTGRES and pg_dump.
The data is generated. A recorded home is never recorded again: it stands for users' own.
"""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psycopg

from palate.registry import SERVED_MODELS

GENRES = ["Comedy", "Drama", "Horror"]
PORT = 8471
CONTENTS = [
    *(f"/admin/export?format=jsonl&kind={kind}" for kind in ("ratings", "users", "items")),
    *("/admin/settings", "/admin/models", "/admin/jobs"),
]
USERS = ["u0", "u1", "u2", "é/7", "no ratings", "nobody"]
ITEMS = ["i0", "i1", "i2", "i17", "i29", "unrated", "added later", "nothing"]


def fill(http):
    rng = random.Random(0)
    http.put("/admin/settings", json={"scale": {"min": 0.5, "max": 5}, "liked_above": 3})
    for item in range(30):
        body = {"title": f"Film {item} ({1990 + item})", "genres": [GENRES[item % 3]]}
        http.put(f"/items/i{item}", json=body)
    http.put("/items/unrated", json={"title": "Élan", "genres": ["Horror", "Drama"]})
    for user in range(60):
        http.put(f"/users/u{user}", json={"attributes": {"club": GENRES[user % 3], "age": user}})
        seen = sorted(range(30), key=lambda i: rng.random() - 0.4 * (i % 3 == user % 3))
        ratings = [
            {
                "user": f"u{user}",
                "item": f"i{item}",
                "rating": min(1.5 + 2 * (item % 3 == user % 3) + rng.randint(-2, 4) / 2, 5),
                "timestamp": 1_600_000_000 + rng.randrange(10**7),
            }
            for item in seen[: rng.randint(4, 20)]
        ]
        http.post("/ratings", json=ratings)


def change_after_training(http):
    http.put("/users/no ratings", json={"attributes": {"club": "Horror"}})
    http.put("/items/added later", json={"genres": ["Comedy"]})
    http.put("/items/i4", json={"hidden": True})
    http.post("/ratings", json={"user": "é/7", "item": "i2", "rating": 5, "timestamp": 1.7e9})
    http.delete("/items/i5")
    http.delete("/users/u9")


def answers(http):
    pairs = [{"user": user, "item": item} for user in USERS for item in ITEMS]
    lists = ["/users/u1/top?n=5", "/users/nobody/top?n=5", "/items/i2/similar?n=5"]
    return {
        "predictions": http.post("/predict", json={"pairs": pairs}).json()["predictions"],
        "lists": {path: http.get(path).json()["items"] for path in lists},
    }


def serve_and_record(palate, home, database_url):
    own = {"HOME": str(home), "DATABASE_URL": database_url, "RETRAIN_MINUTES": "0"}
    env = os.environ | {f"PALATE_{name}": v for name, v in (own | {"ADMIN_KEY": "key"}).items()}
    server = subprocess.Popen([palate, "serve", "--port", str(PORT)], env=env)
    http = httpx.Client(
        base_url=f"http://127.0.0.1:{PORT}",
        headers={"Authorization": "Bearer key"},
        event_hooks={"response": [httpx.Response.raise_for_status]},
        timeout=120,
    )
    try:
        for _ in range(100):
            with suppress(httpx.TransportError):
                http.get("/healthz")
                break
            time.sleep(0.3)
        fill(http)
        for model in SERVED_MODELS:
            request = {"model": model, "params": {"factors": 4} if model != "baseline" else {}}
            job = http.post("/admin/train", json=request).json()["id"]
            while http.get(f"/admin/jobs/{job}").json()["finished_at"] is None:
                time.sleep(0.2)
        change_after_training(http)
        by_version = {}
        for version in range(len(SERVED_MODELS), 0, -1):
            http.post(f"/admin/models/{version}/activate")
            by_version[version] = answers(http)
        contents = {
            path: [json.loads(line) for line in http.get(path).text.splitlines()]
            for path in CONTENTS
        }
    finally:
        server.terminate()
        server.wait()
    return {"contents": contents, "answers": by_version}


def record(palate, name, database_url):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        expected = serve_and_record(palate, home, database_url)
        (home / "expected.json").write_text(json.dumps(expected))
        (home / "api.key").unlink()
        if database_url:
            options = ["--no-owner", "--no-privileges", "--inserts", f"--file={home}/palate.sql"]
            subprocess.run(["pg_dump", *options, database_url], check=True)
        else:
            with closing(sqlite3.connect(home / "palate.db")) as db:
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.make_archive(str(Path(__file__).with_name(name)), "zip", home)


if __name__ == "__main__":
    command, release = sys.argv[1:]
    record(command, f"{release}-sqlite", "")
    postgres = os.environ["PALATE_TEST_POSTGRES"]
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute("CREATE DATABASE palate_recorded")
        record(command, f"{release}-postgres", postgres.rpartition("/")[0] + "/palate_recorded")
        admin.execute("DROP DATABASE palate_recorded WITH (FORCE)")
