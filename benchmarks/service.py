"""Palate as a user runs it: the command line and a real server."""

import json
import os
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psycopg
from sqlalchemy import make_url

from palate import Client
from tests.support import PALATE, eventually, free_port


class Installation:
    def __init__(self, home, database_url, command):
        self.home, self.command = home, command
        own = {"HOME": str(home), "ADMIN_KEY": "key", "API_KEY": "api", "RETRAIN_MINUTES": "0"}
        own |= {"DATABASE_URL": database_url or "", "ARTEFACTS": ""}
        self.env = os.environ | {f"PALATE_{name}": value for name, value in own.items()}

    def run(self, *arguments):
        """The command's JSON answer, with its `seconds` and peak `megabytes` added."""
        started, command = time.perf_counter(), [self.command, *map(str, arguments), "--json"]
        # GNU time, since a child of this large process would report our peak as its own.
        measured = ["time", "--format=%M", f"--output={self.home}/peak", *command]
        done = subprocess.run(measured, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seconds, peak = time.perf_counter() - started, int((self.home / "peak").read_text())
        return json.loads(done.stdout) | {"seconds": seconds, "megabytes": peak / 1024}

    def load(self, data):
        """Import a dataset. A user's or item's id is its number."""
        users = ({"user": n, "attributes": given} for n, given in enumerate(data.attributes))
        fields = enumerate(zip(data.titles, data.genres, strict=True))
        items = ({"item": n, "title": title, "genres": genres} for n, (title, genres) in fields)
        for kind, rows in (("users", users), ("items", items)):
            (self.home / kind).write_text("\n".join(map(json.dumps, rows)))
            self.run("import", self.home / kind, "--kind", kind)
        rows = data.by_user
        frame = pd.DataFrame(
            {"user": rows.row_of_each(), "item": rows.columns, "rating": rows.values}
        )
        frame.to_parquet(self.home / "ratings")
        return self.run(
            "import", self.home / "ratings", "--scale", f"{data.scale.low}:{data.scale.high}"
        )

    @contextmanager
    def serving(self, *arguments, prefix=()):
        port = free_port()
        with running(
            [*prefix, self.command, "serve", "--port", port, *arguments], port, self.env
        ) as server:
            yield server


@contextmanager
def running(command, port, env=None):
    """A process that answers on this port, with its `url` and a `client`."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(map(str, command), env=env, start_new_session=True, **quiet)
    process.url = f"http://127.0.0.1:{port}"
    try:
        with Client(process.url, "key", timeout=600) as process.client:
            health = f"{process.url}/healthz"
            eventually(lambda: process.poll() is not None or httpx.get(health, timeout=600), 600)
            assert process.poll() is None, f"{command} stopped"
            yield process
    finally:
        os.killpg(process.pid, signal.SIGTERM)
        process.wait()


@contextmanager
def installation(database="SQLite", command=PALATE):
    with ExitStack() as stack:
        home, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if database == "Postgres":
            server, name = os.environ["PALATE_TEST_POSTGRES"], f"palate_bench_{uuid.uuid4().hex}"
            admin = stack.enter_context(psycopg.connect(server, autocommit=True))
            admin.execute(f"CREATE DATABASE {name}")
            stack.callback(admin.execute, f"DROP DATABASE {name} WITH (FORCE)")
            url = make_url(server).set(database=name).render_as_string(hide_password=False)
        yield Installation(home, url, command)


@contextmanager
def trained_server(data, *options):
    """Import, `palate train`, serve. Gives a client and the training's answer."""
    with installation() as palate:
        palate.load(data)
        version = palate.run("train", "--no-evaluate", *options)
        with palate.serving("--no-trainer") as server:
            yield server.client, version


def predictions(client, test):
    """(rating, like probability) for each row, through POST /predict."""
    answers = client.predict_many(zip(test.user.tolist(), test.item.tolist(), strict=True))
    return np.array([(answer.rating, answer.like_probability) for answer in answers])


def list_from(client):
    return lambda user: np.array([int(entry.item) for entry in client.top(user).items])
