"""Each feature through the client and the command line, on generated logs of two sizes."""

import os
import subprocess
import tempfile
import time

import httpx
import numpy as np

from benchmarks.peers import timed
from benchmarks.service import installation, running
from benchmarks.serving import TOP, stock, wrk
from benchmarks.sizing import ITEMS, write_events
from tests.support import PALATE, free_port

SIZES = (20_000, 5_000_000)
RULES = {"filter": "price < 50", "boost": "2:brand = 'b1'", "max_per": "brand:2"}
CALLS = {
    "`ready`, which does next to nothing": lambda client, n: client.ready(),
    "`top`": lambda client, n: client.top(n),
    "`top` with rules and reasons": lambda client, n: client.top(n, explain=True, **RULES),
    "`top` with `seen_as`": lambda client, n: client.top(n, seen_as="buy"),
    "`top_for_visitor`": lambda client, n: client.top_for_visitor(
        events=[{"item": n, "type": "cart"}]
    ),
    "`similar`": lambda client, n: client.similar(n),
    "`track`": lambda client, n: client.track(n, n, "view"),
    "`put_item`": lambda client, n: client.put_item(n, attributes={"price": n}),
    "`events`, a user's all": lambda client, n: list(client.events(n)),
    "`merge`": lambda client, n: client.merge(n, n + 100),
    "`delete_user`": lambda client, n: client.delete_user(n),
    "`stats`": lambda client, n: client.stats(),
    "`list_report`": lambda client, n: client.list_report(),
}
COMMANDS = {
    "`models`": ["models"],
    "`import`, unchanged": ["import", "events", "--kind", "events"],
    "`train`": ["train"],
    "`export`": ["export", "out.parquet", "--kind", "events"],
    "`backup`": ["backup", "backup.zip"],
}


def seconds(palate, *arguments):
    given = {"env": palate.env, "cwd": palate.home, "capture_output": True, "check": True}
    return timed(lambda: subprocess.run([palate.command, *arguments], **given))[1]


def view(server, address):
    answer = httpx.get(
        f"{server.url}/admin/dashboard/{address}", headers={"Authorization": "Bearer key"}
    )
    answer.raise_for_status()
    return answer.elapsed.total_seconds()


def lists_for_everyone(palate, users):
    """Lists a second. Over HTTP no user is cached, since each is asked for once."""
    own = users / seconds(palate, "recommend", "lists.parquet")
    palate.env["PALATE_CACHE_MEGABYTES"] = "0"
    with palate.serving("--no-trainer") as server:
        in_turn = 5_000 / timed(lambda: [server.client.top(user) for user in range(5_000)])[1]
        at_once = wrk(server.url, TOP, (users, 1), seconds=5)
    del palate.env["PALATE_CACHE_MEGABYTES"]
    return [f"{own:,.0f}", *(f"{rate:,.0f} ({own / rate:.1f}×)" for rate in (in_turn, at_once))]


def measure(palate, events):
    write_events(palate.home / "events", events)
    palate.run("import", palate.home / "events", "--kind", "events")
    stock(palate, min(events // 10, ITEMS))
    commands = {name: f"{seconds(palate, *words):.1f}" for name, words in COMMANDS.items()}
    with palate.serving("--no-trainer") as server:
        calls = {
            name: [timed(call, server.client, n)[1] for n in range(40)]
            for name, call in CALLS.items()
        }
        for name in ("overview", "explore?user=50", "data"):
            calls[f"The dashboard's `{name.partition('?')[0]}`"] = [
                view(server, name) for _ in range(5)
            ]
    return {name: f"{1000 * np.median(all_):.1f}" for name, all_ in calls.items()}, commands


def first_demo_seconds():
    with tempfile.TemporaryDirectory() as nothing_compiled:
        port, started = free_port(), time.perf_counter()
        env = os.environ | {"NUMBA_CACHE_DIR": nothing_compiled}
        with running([PALATE, "demo", "--port", port], port, env) as demo:
            demo.client.top(1)
            return time.perf_counter() - started


def run():
    yield (
        "first demo",
        [["With nothing compiled", "Seconds"], ["`palate demo`", f"{first_demo_seconds():.0f}"]],
    )
    columns, found, everyone = [], [], []
    for database in ("SQLite", "Postgres"):
        for events in SIZES:
            with installation(database) as palate:
                found.append(measure(palate, events))
                columns.append(f"{database}, {events:,}")
                if events == SIZES[-1]:
                    everyone.append([database, *lists_for_everyone(palate, events // 100)])
    for n, (name, unit) in enumerate([("client", "Median ms"), ("commands", "Seconds")]):
        yield (
            name,
            [[unit, *columns], *([row, *(each[n][row] for each in found)] for row in found[0][n])],
        )
    header = ["Lists a second", "`palate recommend`", "The client, in turn", "`wrk`, 64 at once"]
    yield "recommend", [header, *everyone]
