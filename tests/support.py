"""Generated ratings, and real servers and commands to test against."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import psutil
import pytest
from scipy import sparse

from palate.activity import UNDATED
from palate.contract.admin import ImportOptions
from palate.scale import Scale
from palate.store import items, ratings, requests, users
from palate.store.imports import staging
from palate.store.imports.described import edited
from palate.store.requests import Posted
from palate_app.importing.importing import read_table
from palate_app.importing.sources import open_source
from palate_trainer.data.dataset import Dataset, Rows

ROOT = Path(__file__).parent.parent
PALATE = str(Path(sys.executable).parent / "palate")
ADMIN = {"Authorization": "Bearer admin-key"}
DAY = 86_400
GENRES = ["Comedy", "Drama", "Horror", "Sci-Fi"]
QUICK = {"model": "bayes", "params": {"epochs": 20, "factors": 7}, "evaluate": False}


def only_on(database):
    return pytest.mark.parametrize("settings", [database], indirect=True)


slow_on_postgres = pytest.mark.parametrize(
    "settings", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True
)


def need(found, reason):
    """Skip without `found`, except in CI, where nothing may skip."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return found


@cache
def generated(user_count=200, item_count=80, each=25):
    """User u loves genre u % 4, rates more of it, and says so in the attribute `club`."""
    rng = np.random.default_rng(1)
    genre, quality = np.arange(item_count) % 4, rng.normal(0, 0.4, item_count)
    table = sparse.lil_array((user_count, item_count))
    for user in range(user_count):
        loved = genre == user % 4
        seen = np.argsort(-1.5 * loved - quality - rng.gumbel(size=item_count))[:each]
        stars = 2.6 + 1.7 * loved[seen] + quality[seen] + rng.normal(0, 0.3)
        table[user, seen] = np.clip(np.rint(stars + rng.normal(0, 0.5, each)), 1, 5)
    return Dataset(
        by_user=Rows.of(table.tocsr()),
        scale=Scale(1, 5),
        item_keys=np.arange(1, item_count + 1, dtype=np.int32),
        attributes=[
            {"club": GENRES[user % 4], "email": f"user{user}@example.com"}
            for user in range(user_count)
        ],
        genres=[[GENRES[each]] for each in genre],
        titles=[f"Film {item}" for item in range(item_count)],
    )


@cache
def hidden_tastes(user_count=400, item_count=160):
    """Users rate 5 to 150 items, chosen without regard to taste. Only factors can explain their
    ratings: there are no biases, and the metadata is noise."""
    rng = np.random.default_rng(2)
    users, items = (rng.choice([-1, 1], (size, 2)) for size in (user_count, item_count))
    stars = np.clip(np.rint(rng.normal(3 + 0.9 * users @ items.T, 0.4)), 1, 5)
    seen = rng.random(stars.shape) * item_count < rng.integers(5, 150, (user_count, 1))
    return Dataset(
        by_user=Rows.of(sparse.csr_array(stars * seen)),
        scale=Scale(1, 5),
        item_keys=np.arange(1, item_count + 1, dtype=np.int32),
        attributes=[{"club": user % 3} for user in range(user_count)],
        genres=[[GENRES[item % 4]] for item in range(item_count)],
        titles=[None] * item_count,
    )


def fill(db):
    """Store the generated ratings, with users u0, u1… and items i0, i1…"""
    data = generated()
    rows = zip(data.by_user.row_of_each(), *data.by_user[1:], strict=True)
    with db.write() as write:
        users.put_users(write, {f"u{n}": each for n, each in enumerate(data.attributes)})
        fields = zip(data.titles, data.genres, strict=True)
        items.put_items(
            write, [(f"i{n}", {"title": t, "genres": g}) for n, (t, g) in enumerate(fields)]
        )
        ratings.merge_ratings(
            write, [(f"u{u}", f"i{i}", float(r), 1e9 + (u * i) % 97) for u, i, r in rows]
        )


@cache
def shop_events(users=500, items=120):
    """Each visit starts with the user's own staple, then walks up the shelf: i7, i8, i9."""
    rng, rows = np.random.default_rng(3), []
    for user in range(users):
        for start in np.sort(rng.uniform(1.6e9, 1.6e9 + 200 * DAY, 4)).round().tolist():
            first = rng.integers(items - 3)
            for step, item in enumerate([user % 20, first, first + 1, first + 2]):
                rows.append(
                    (
                        f"u{user}",
                        f"i{item}",
                        "view" if step else "buy",
                        start + 60 * step,
                        None,
                        None,
                    )
                )
    return sorted(rows, key=lambda row: row[3])


def genre_of(item):
    return GENRES[int(item[1:]) % 4]


def listed(response):
    assert response.status_code == 200, response.text
    return [entry["item"] for entry in response.json()["items"]]


def eventually(check, seconds=60):
    """The first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(httpx.TransportError):
            if found := check():
                return found
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def finished(http, job):
    def ended():
        found = http.get(f"/admin/jobs/{job}").json()
        return found if found["status"] in ("succeeded", "failed", "cancelled") else None

    return eventually(ended, 180)


def trained(http, **request):
    """Train through the API, and return the new version."""
    job = finished(http, http.post("/admin/train", json=QUICK | request).json()["id"])
    assert job["status"] == "succeeded", job
    return job["model_version"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def environment(settings, **more):
    """The variables that give a process these settings."""
    given = {name: getattr(settings, name) for name in settings.model_fields_set}
    return os.environ | {
        f"PALATE_{name.upper()}": getattr(value, "get_secret_value", lambda v=value: str(v))()
        for name, value in (given | more).items()
        if value is not None
    }


def run_palate(settings, *arguments, fails=False):
    command = [PALATE, *map(str, arguments)]
    done = subprocess.run(command, env=environment(settings), capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command, log, **options):
        self.log = log
        with log.open("a") as output:
            self.popen = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True, **options
            )

    def serving(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=self.url, headers=ADMIN, timeout=120)

        def answers():
            assert self.popen.poll() is None, self.log.read_text()
            return self.http.get("/healthz").is_success

        eventually(answers, 180)
        return self

    def trainer(self):
        def found():
            children = psutil.Process(self.popen.pid).children()
            with suppress(psutil.Error):
                return next((child for child in children if "worker" in child.cmdline()), None)

        return eventually(found)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()


def check_demo(spawn, command, env, folder):
    """Run the demo, and each request that it prints."""
    port = free_port()
    (folder := folder / "demo").mkdir()
    demo = spawn(*command, "demo", "--port", port, env=env | {"TMPDIR": str(folder)}, cwd=folder)
    http, printed = demo.serving(port).http, demo.log.read_text()
    assert "generated" in printed
    urls = re.findall(r"curl '(.*)'", printed)
    assert [http.get(url, headers={"Authorization": ""}).status_code for url in urls] == [200] * 5
    key = re.search(r"#key=(\w+)", printed)[1]
    assert http.get("/admin/stats", headers={"Authorization": f"Bearer {key}"}).json()["live"]
    assert all(http.get(path).is_success for path in ("/", "/static/dashboard/main.js", "/docs"))
    demo.popen.terminate()
    assert demo.popen.wait(60) == 0
    assert not list(folder.glob("palate-*"))


def rows_of(table):
    """What a table of an import holds, in the fields of an export."""
    kind = table.report.kind
    if kind in ("users", "items"):
        described = (table.users if kind == "users" else table.items).descriptions()
        return [(name, edited(kind, name, None, rows, False)) for name, rows in described]
    found = []
    for rows in table.staged[kind].groups():
        times, amounts = (
            [None if n == UNDATED else n for n in rows[f].tolist()] for f in ("time", "value")
        )
        columns = [
            table.users.names(rows["user"].tolist()),
            table.items.names(rows["item"].tolist()),
        ]
        if kind == "events":
            seconds = [at and at / 1e6 for at in times]
            columns += [table.types.names(rows["kind"].tolist()), seconds, amounts]
        else:
            columns += [amounts, times]
        found += zip(*columns, strict=True)
    return found


def read_source(path, **options):
    """Each kind's rows, in the file's order and without a store."""
    in_order = {
        "add": lambda self, rows: self._pending.append(rows),
        "groups": lambda self: self._pending,
    }
    with (
        open_source(str(path), ImportOptions(**options)) as parts,
        patch.multiple(staging.Rows, **in_order),
    ):
        return {part.kind: rows_of(read_table(part)) for part in parts}


def store_requests(db, given):
    """Each is a list of ratings, or of the wider rows of events."""
    posted = [Posted(events=rows) if rows and rows[0][4:] else Posted(rows) for rows in given]
    return requests.store_requests(db, posted)
