"""Requests a second on ML-1M, with wrk on one core and one worker on the other."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.logs import load_log
from benchmarks.public import load
from benchmarks.service import installation, running
from tests.support import eventually, free_port

SERVER_CORE, CLIENT_CORE = (["taskset", "-c", core] for core in "01")
TOP = "/users/{user}/top"
RULES = "?filter=price%3C50&boost=2:brand%3D%27b1%27&max_per=brand:2"
READS = {
    "Top-10": TOP,
    "`GET /predict`": "/predict?user={user}&item={item}",
    "Top-10 with a filter, a boost and `max_per`": TOP + RULES,
    "Top-10 with `explain`": TOP + "?explain=true",
    "Top-10 by rating": TOP + "?rank_by=rating",
    "Similar items": "/items/{item}/similar",
}
HEAVY_RATINGS = 10_000


def wrk(url, path, shape=(6040, 3706), writes=0, seconds=2):
    script = Path(__file__).with_name("requests.lua")
    command = [
        *CLIENT_CORE,
        "wrk",
        "-t1",
        "-c64",
        f"-d{seconds}s",
        "--timeout=30s",
        "-s",
        script,
        url,
    ]
    output = subprocess.check_output(map(str, [*command, "--", *shape, writes, path]), text=True)
    rate, failed = map(float, output.splitlines()[-1].split())
    assert not failed, output
    return rate


@contextmanager
def uvicorn(app, *options):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.yardsticks:{app}", "--port", port]
    with running([*SERVER_CORE, *command, "--no-access-log", *options], port) as server:
        yield server.url


def share(yardstick, url, path, **options):
    """The median of three rounds, each timed right after the yardstick."""
    wrk(url, path, **options)
    rounds = [(wrk(yardstick, "/healthz", seconds=1), wrk(url, path, **options)) for _ in range(3)]
    return np.median([own for _, own in rounds]), np.median([own / rest for rest, own in rounds])


def latencies(url, paths, rate=None):
    """Milliseconds for each request on one connection, at a steady rate or as fast as it goes."""
    found = []
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as connection:
        answers = connection.makefile("rb")
        for path in paths:
            started = time.perf_counter()
            connection.sendall(f"GET {path} HTTP/1.1\r\nAuthorization: Bearer key\r\n\r\n".encode())
            head = b"".join(iter(answers.readline, b"\r\n"))
            assert head.startswith(b"HTTP/1.1 200"), head
            answers.read(int(head.partition(b"content-length:")[2].split()[0]))
            found.append(time.perf_counter() - started)
            if rate:
                time.sleep(max(started + 1 / rate - time.perf_counter(), 0))
    return 1000 * np.array(found)


def p99_at_half_load(url, full_rate, clients=8, seconds=5):
    each, found = full_rate / 2 / clients, []
    paths = [
        TOP.format(user=user)
        for user in np.random.default_rng(0).integers(6040, size=int(each * seconds))
    ]
    threads = [
        threading.Thread(target=lambda: found.append(latencies(url, paths, each)))
        for _ in range(clients)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return np.percentile(np.concatenate(found), 99)


def tail_latency(palate, full_rate):
    with palate.serving() as server:
        wrk(server.url, TOP)
        idle = p99_at_half_load(server.url, full_rate)
        job = server.client.train(params={"epochs": 2000})
        eventually(lambda: server.client.job(job.id).progress > 0.04)
        busy = p99_at_half_load(server.url, full_rate)
        server.client.cancel(job.id)
    return f"{idle:.1f} ms", f"{busy:.1f} ms", f"{busy / idle:.1f}×"


def measure(palate, yardstick):
    found = {}
    with palate.serving("--no-trainer", prefix=SERVER_CORE) as server:
        wrk(server.url, TOP, seconds=5)
        for name, path in READS.items():
            found[name] = share(yardstick, server.url, path)
    tail = tail_latency(palate, found["Top-10"][0])
    palate.env["PALATE_CACHE_MEGABYTES"] = "0"
    with palate.serving("--no-trainer", prefix=SERVER_CORE) as server:
        found["Top-10, no user cached"] = share(yardstick, server.url, TOP)
    del palate.env["PALATE_CACHE_MEGABYTES"]
    with palate.serving("--no-trainer", prefix=SERVER_CORE) as server:
        found["Top-10 with one write in five"] = share(yardstick, server.url, TOP, writes=0.2)
        found["Single `POST /events`"] = share(yardstick, server.url, TOP, writes=1)
        # ML-1M has too few items, so most of this user's are new ones.
        heavy = (
            {"user": "heavy", "item": 3000 + n, "rating": 1 + n % 5} for n in range(HEAVY_RATINGS)
        )
        server.client.rate_many(heavy)
        found["Top-10, a user with 10,000 ratings"] = share(
            yardstick, server.url, "/users/heavy/top"
        )
    return found, tail


def stock(palate, items):
    """Give each item a price, a brand and a stock."""
    rng = np.random.default_rng(0)
    brands = np.char.add("b", rng.integers(max(items // 100, 40), size=items).astype(str))
    columns = {"price": rng.uniform(0, 100, items).round(2), "stock": rng.integers(50, size=items)}
    pd.DataFrame({"item": range(items), "brand": brands, **columns}).to_parquet(
        palate.home / "stock"
    )
    palate.run("import", palate.home / "stock", "--kind", "items")


def on_a_log(name, database, yardstick):
    log = load_log(name)
    users, names = pd.factorize(log.rows.user)
    with installation(database) as palate:
        log.import_into(palate, log.rows.assign(user=users))
        palate.run("train", "--no-evaluate")
        with palate.serving("--no-trainer", prefix=SERVER_CORE) as server:
            wrk(server.url, TOP, (len(names), 1), seconds=1 + len(names) // 2_000)
            return share(yardstick, server.url, TOP, shape=(len(names), 1))


def run():
    public, found, tails = load("ml-1m"), {}, []
    with uvicorn("constant") as yardstick:
        for database in ("SQLite", "Postgres"):
            with installation(database) as palate:
                palate.load(public.dataset(public.ratings))
                stock(palate, public.shape[1])
                palate.run("train", "--no-evaluate")
                found[database], tail = measure(palate, yardstick)
                tails.append([database, *tail])
            for name in ("online-retail", "amazon-beauty"):
                found[database][f"Top-10 on `{name}`"] = on_a_log(name, database, yardstick)
    rows = [
        [name, *(f"{each[name][0]:,.0f} ({each[name][1]:.0%})" for each in found.values())]
        for name in found["SQLite"]
    ]
    yield "serving", [["Requests a second (share of the yardstick)", *found], *rows]
    yield "tail latency", [["Top-10 at half load", "p99, idle", "p99, training", "Ratio"], *tails]
