"""No request, and no connection, may cost the others much."""

import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import orjson
import pytest

from palate.contract import limits
from palate.signals.rating.signal import RatingSignal
from tests.support import eventually, listed, only_on, store_requests

pytestmark = only_on("sqlite")


@contextmanager
def at_most(megabytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


def test_a_body_with_very_many_values_is_refused_cheaply(api):
    def keys(count):
        return {f"k{n}": [] for n in range(count)}

    for method, path, body in [
        ("POST", "/ratings", keys(1_000_000)),
        ("POST", "/ratings", [keys(100_000)]),
        ("POST", "/top", {"attributes": keys(100_000)}),
        ("POST", "/top", {"genre": [0] * 200_000}),
        ("POST", "/predict", {"pairs": [[[[[]]]]] * 1_000_000}),
        ("PUT", "/users/u", {"attributes": keys(1_000_000)}),
        ("PUT", "/items/i", {"genres": [0] * 200_000}),
        ("POST", "/admin/evaluate", {"test": [keys(100_000)]}),
    ]:
        content = orjson.dumps(body)
        with at_most(70):
            assert api.request(method, path, content=content).status_code in (413, 422)


def test_commas_in_text_are_not_values(api):
    ratings = [{"user": f'{n}\\"' + ",{[" * 20, "item": "i", "rating": 3} for n in range(10_000)]
    assert api.post("/ratings", json=ratings).json()["stored"] == 10_000


def test_a_huge_history_and_catalogue_stay_cheap(live, db, monkeypatch):
    store_requests(db, [[("all", f"new{n}", 1 + n % 5, None) for n in range(40_000)]])
    eventually(
        lambda: (
            len({live.get(f"/predict?user=x&item=new{n}").json()["rating"] for n in (0, 4)}) == 2
        )
    )
    with at_most(100):
        assert len(listed(live.get("/users/all/top?explain=true&n=1000"))) == 80
        store_requests(db, [[("half", f"new{n}", 5, None) for n in range(39_000)]])
        assert len(listed(live.get("/users/half/top?explain=true&n=1000"))) == 1000

    estimated, add_ratings = [], RatingSignal.add_ratings

    def counting(signal, factors, *rest):
        estimated.append((threading.current_thread().name, len(factors)))
        add_ratings(signal, factors, *rest)

    monkeypatch.setattr(RatingSignal, "add_ratings", counting)
    for change in ({"title": "Edited"}, {"genres": ["Drama"]}):
        live.put("/items/new7", json=change)
        listed(live.get("/users/u1/top"))
    assert sum(rows for thread, rows in estimated if thread != "palate-live") <= 1


def test_a_refused_write_leaves_the_others_in_its_batch_alone(api):
    def rate(n):
        return api.post(
            "/ratings", json={"user": f"u{n}", "item": "i", "rating": 9 if n % 3 else 3}
        )

    with ThreadPoolExecutor(16) as clients:
        assert [each.status_code for each in clients.map(rate, range(150))] == [200, 422, 422] * 50
    assert api.get("/admin/stats").json()["ratings"] == 50


def test_stalled_connections_are_closed_and_slow_ones_are_served(serve_here, monkeypatch):
    monkeypatch.setattr(limits, "SILENT_SECONDS", 1)
    api = serve_here("open")
    api.get("/healthz")

    def opened(start):
        connection = socket.create_connection(("127.0.0.1", api.base_url.port), timeout=10)
        connection.sendall(start)
        return connection

    def is_closed(connection):
        with connection, suppress(ConnectionResetError):
            while connection.recv(2**16):
                pass
        return True

    post = b"POST /ratings HTTP/1.1\r\nHost: a\r\nContent-Length: 20002\r\n\r\n["
    get = b"GET /healthz HTTP/1.1\r\nHost: a\r\n"
    stalled = [opened(start) for start in (b"", get, get + b"\r\n" + get, post)]
    slow, dripping = opened(post), opened(get)
    for _ in range(20):
        time.sleep(0.2)
        slow.sendall(b" " * 1000)
        with suppress(ConnectionError):
            dripping.sendall(b"X: y\r\n")
    slow.sendall(b"]")
    assert slow.recv(12) == b"HTTP/1.1 200"
    dripping.settimeout(0.1)
    assert all(map(is_closed, [dripping, *stalled]))


def test_endless_headers_are_cut_off(api):
    api.get("/healthz")
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n")
        with pytest.raises(ConnectionError):
            for _ in range(2_000):
                connection.sendall(b"X: " + b"y" * 10_000 + b"\r\n")
