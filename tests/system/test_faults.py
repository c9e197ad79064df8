"""Real processes, killed and starved."""

import itertools
import os
import selectors
import shutil
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest
from pydantic import SecretStr

from palate.contract import limits
from palate.job_requests import TrainRequest
from palate.progress import SILENT
from palate.settings import Settings
from palate.store import jobs, versions
from palate.store.dump import dump
from palate_app.cli.supervisor import supervised_trainer
from palate_trainer.jobs.publishing import publish
from palate_trainer.jobs.training import train
from tests.support import (
    ADMIN,
    QUICK,
    eventually,
    fill,
    finished,
    only_on,
    run_palate,
    slow_on_postgres,
    trained,
)

PAIR = "/predict?user=u1&item=i1"


def add_version(db, settings):
    request = TrainRequest(**QUICK)
    return publish(db, settings, train(db, request, 1, SILENT), request, 0)


@pytest.fixture
def first_version(db, settings):
    fill(db)
    return add_version(db, settings)


def test_killing_the_api_loses_no_acknowledged_rating(serve, db):
    server, acknowledged = serve("--no-trainer"), []

    def write(user):
        with (
            httpx.Client(base_url=server.url, headers=ADMIN) as http,
            suppress(httpx.TransportError),
        ):
            for n in itertools.count():
                body = [{"user": user, "item": f"{n}{half}", "rating": 4} for half in "ab"]
                assert http.post("/ratings", json=body).status_code == 200
                acknowledged.extend((user, row["item"]) for row in body)

    with ThreadPoolExecutor(8) as pool:
        writers = [pool.submit(write, f"w{n}") for n in range(8)]
        try:
            eventually(lambda: len(acknowledged) > 600)
        finally:
            server.kill()
    assert [writer.result() for writer in writers] == [None] * 8
    stored = {(user, item) for rows in dump(db, "ratings") for user, item, *_ in rows}
    assert stored >= set(acknowledged)
    assert set(Counter((user, item[:-1]) for user, item in stored).values()) == {2}


@slow_on_postgres
def test_killing_the_trainer_at_any_stage_keeps_the_old_model_and_retries(
    serve, first_version, db, settings
):
    server = serve(lease_seconds=2)
    http = server.http
    job = http.post("/admin/train", json={"params": {"epochs": 2000, "factors": 7}}).json()["id"]
    for attempt, stage in enumerate(["Scoring", "Fitting"], 1):
        eventually(
            lambda a=attempt, s=stage: (
                (found := jobs.get_job(db, job)).attempts == a and s in (found.stage or "")
            )
        )
        server.trainer().kill()
        assert http.get(PAIR).json()["model_version"] == 1
    assert (finished(http, job)["attempts"], http.get(PAIR).json()["model_version"]) == (3, 2)

    # A pipe where the manifest belongs stops the trainer midway through writing its artefact.
    folder = settings.home / "artefacts" / first_version.folder.replace("v1", "v3")
    folder.mkdir()
    os.mkfifo(folder / "manifest.json")
    job = http.post("/admin/train", json=QUICK).json()["id"]
    eventually((folder / "rating.factors.npy").exists)
    server.trainer().kill()
    assert http.get(PAIR).json()["model_version"] == 2
    assert (finished(http, job)["attempts"], http.get(PAIR).json()["model_version"]) == (2, 4)


def test_the_supervisor_keeps_trying_a_trainer_that_cannot_start(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("sys.executable", str(python := tmp_path / "python"))
    with supervised_trainer():
        eventually(lambda: "could not start" in caplog.text)
        python.symlink_to(shutil.which("false"))
        eventually(lambda: "stopped with status 1" in caplog.text)


def test_no_request_fails_through_an_import_a_training_and_a_swap(
    serve, first_version, settings, tmp_path
):
    server, stop, seen = serve("--workers", 2), threading.Event(), set()

    def use(user):
        # A new connection for each request, so that a write and its read can meet two workers.
        alone = httpx.Limits(max_keepalive_connections=0)
        with httpx.Client(base_url=server.url, headers=ADMIN, limits=alone, timeout=60) as http:
            while not stop.is_set():
                top = http.get(f"/users/{user}/top").raise_for_status().json()
                seen.add(top["model_version"])
                item = top["items"][0]["item"]
                http.post(
                    "/ratings", json={"user": user, "item": item, "rating": 4}
                ).raise_for_status()
                after = http.get(f"/users/{user}/top").raise_for_status().json()
                assert item not in [entry["item"] for entry in after["items"]]
                http.delete(f"/users/{user}/ratings/{item}").raise_for_status()
                http.get("/readyz").raise_for_status()

    source = tmp_path / "more.csv"
    source.write_text("".join(f"n{n % 997},m{n // 997},{1 + n % 5}\n" for n in range(120_000)))
    with ThreadPoolExecutor(3) as pool:
        users = [pool.submit(use, f"u{n}") for n in range(3)]
        try:
            run_palate(settings, "import", source)
            trained(server.http, model="baseline", params={})
            eventually(lambda: 2 in seen or any(user.done() for user in users))
        finally:
            stop.set()
    assert [user.result() for user in users] == [None] * 3
    assert seen == {1, 2}


def test_a_damaged_artefact_is_named_and_the_server_recovers(
    serve_here, first_version, db, settings
):
    def file_of(version, name):
        return settings.home / "artefacts" / version.folder / name

    taste = file_of(first_version, "rating.factors.npy")
    whole = taste.read_bytes()
    taste.write_bytes(whole[:200])
    api = serve_here()
    assert api.get("/readyz").status_code == 503
    assert "rating.factors.npy does not match its checksum" in api.get(PAIR).json()["detail"]
    taste.write_bytes(whole)
    before = eventually(lambda: api.get(PAIR).json().get("rating"))
    taste.write_bytes(b"")
    assert api.get(PAIR).json()["rating"] == before

    second = publish(
        db, settings, train(db, TrainRequest(**QUICK), 1, SILENT), TrainRequest(activate=False), 0
    )
    manifest = file_of(second, "manifest.json")
    text = manifest.read_text()
    manifest.write_text(text.replace('"centre": 3', '"centre": 4'))
    assert "manifest.json does not match" in api.post("/admin/models/2/activate").json()["detail"]
    versions.activate(db, 2)
    assert "Version 2 could not be loaded" in eventually(lambda: api.get("/readyz").json()["error"])
    assert api.get(PAIR).json()["model_version"] == 1
    manifest.write_text(text)
    eventually(lambda: api.get(PAIR).json()["model_version"] == 2)
    assert api.get("/readyz").json()["status"] == "ok"


def test_a_full_disk_is_named_loses_nothing_and_passes(request, settings, mount):
    settings.home.mkdir()
    mount("-t", "tmpfs", "-o", "size=24m", "tmpfs", settings.home)
    api, _ = request.getfixturevalue("live"), request.getfixturevalue("trainer")
    batch = [{"user": "big", "item": n, "rating": 3} for n in range(10_000)]
    with suppress(OSError), (settings.home / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))
    if settings.database_url is None:
        refused = api.post("/ratings", json=batch)
        assert (refused.status_code, "disk is full" in refused.text) == (503, True)
    job = api.post("/admin/train", json=QUICK)
    if job.status_code != 503:
        assert "No space left" in finished(api, job.json()["id"])["error"]
    assert api.get(PAIR).json()["model_version"] == 1
    assert api.get("/admin/stats").json()["ratings"] == 5000

    (settings.home / "filler").unlink()
    assert api.post("/ratings", json=batch).json()["stored"] == 10_000
    assert trained(api) == api.get(PAIR).json()["model_version"] > 1
    assert len(list((settings.home / "artefacts").iterdir())) == 2


class TestOwnPostgres:
    @pytest.fixture
    def settings(self, own_postgres, tmp_path):
        url = own_postgres.create("palate", "secret-password")
        return Settings(home=tmp_path, database_url=url, admin_key="admin-key", retrain_minutes=0)

    def test_a_restart_gives_quick_503s_and_then_all_is_as_before(
        self, serve, first_version, own_postgres
    ):
        server, rating = serve(), {"user": "new", "item": "i1", "rating": 5}
        http = server.http
        assert http.post("/ratings", json=rating).is_success
        own_postgres.stop()
        for response in (
            http.get(PAIR),
            http.post("/ratings", json=rating),
            http.get("/items"),
            http.get("/readyz"),
        ):
            assert response.status_code == 503
            assert "database is unavailable" in response.json()["detail"]
            assert response.elapsed.total_seconds() < 5
        assert http.get("/healthz").is_success
        assert "palate_database_up 0.0" in http.get("/metrics").text
        own_postgres.start()
        assert http.get(PAIR).is_success
        assert len(http.get("/users/new/ratings").json()["ratings"]) == 1
        assert trained(http) == 2
        assert "secret-password" not in server.log.read_text()

    def test_a_frozen_database_stalls_nothing_else(self, live, own_postgres):
        master = psutil.Process(
            int((own_postgres.folder / "data/postmaster.pid").read_text().split()[0])
        )
        frozen = [master, *master.children()]
        for process in frozen:
            process.suspend()
        try:
            with ThreadPoolExecutor(4) as pool:
                paths = [PAIR, "/readyz", "/items", "/users/u1"]
                waiting = [pool.submit(live.get, path, timeout=20) for path in paths]
                assert live.get("/healthz").is_success
                assert not any(each.done() for each in waiting)
                assert [each.result().status_code for each in waiting] == [503] * 4
        finally:
            for process in frozen:
                process.resume()
        eventually(lambda: live.get(PAIR).is_success)


def test_a_held_write_lock_does_not_stall_reads(live, db):
    with ThreadPoolExecutor(1) as pool:
        with db.write():
            write = pool.submit(live.post, "/ratings", json={"user": 1, "item": 1, "rating": 1})
            time.sleep(0.2)
            assert live.get(PAIR).is_success
            assert not write.done()
        assert write.result().is_success


@only_on("sqlite")
def test_a_planned_stop_finishes_requests_and_hands_the_job_back(serve, first_version, db):
    server = serve()
    job = server.http.post("/admin/train", json={"params": {"epochs": 5000}}).json()["id"]
    eventually(lambda: jobs.get_job(db, job).progress > 0)
    trainer = server.trainer()

    def slow_body():
        yield b'{"user": 1, "item": 1, '
        time.sleep(0.3)
        server.popen.send_signal(signal.SIGTERM)
        time.sleep(0.5)
        yield b'"rating": 1}'

    assert server.http.post("/ratings", content=slow_body()).json()["stored"] == 1
    assert server.popen.wait(30) == 0
    assert not trainer.is_running()
    assert (jobs.get_job(db, job).status, jobs.get_job(db, job).attempts) == ("queued", 0)


@only_on("sqlite")
def test_every_route_gives_up_on_a_frozen_database(own_postgres, settings, request):
    settings.database_url = SecretStr(own_postgres.create("palate", "secret"))
    url = str(request.getfixturevalue("api").base_url)
    paths = ["/users/a/top", "/items", "/admin/stats", "/admin/export", "/admin/dashboard/models"]
    asked = [("GET", path) for path in (*paths, "/readyz", "/metrics")] + [("PUT", "/items/a")]

    def status(method, path):
        return httpx.request(method, url + path, json={}, headers=ADMIN, timeout=30).status_code

    assert status("GET", "/items") == 200
    server = psutil.Process(
        int((own_postgres.folder / "data/postmaster.pid").read_text().split()[0])
    )
    for process in (processes := [server, *server.children()]):
        process.suspend()
    try:
        with ThreadPoolExecutor(len(asked)) as threads:
            assert list(threads.map(status, *zip(*asked, strict=True))) == [503] * 6 + [200, 503]
    finally:
        for process in processes:
            process.resume()
    eventually(lambda: status("GET", "/items") == 200)


@only_on("sqlite")
def test_a_full_worker_refuses_at_once_and_stays_alive(api, monkeypatch):
    monkeypatch.setattr(limits, "OPEN_REQUESTS", 3)
    with ExitStack() as stack:
        for _ in range(3):
            held = stack.enter_context(socket.create_connection(("127.0.0.1", api.base_url.port)))
            held.sendall(
                b"PUT /items/a HTTP/1.1\r\nAuthorization: Bearer api-key\r\n"
                b"Content-Length: 2\r\n\r\n"
            )
        assert eventually(lambda: api.get("/items").headers.get("Retry-After")) == "2"
        assert api.get("/healthz").is_success
    eventually(lambda: api.get("/items").is_success)


@only_on("sqlite")
@pytest.mark.parametrize(
    "size", ["Content-Length: 2097152\r\n", "Transfer-Encoding: chunked\r\n\r\n200000"]
)
def test_a_flood_of_large_requests_is_refused_and_leaves_memory_flat(serve, size):
    server = serve("--no-trainer")
    address, process = ("127.0.0.1", server.http.base_url.port), psutil.Process(server.popen.pid)
    unfinished = f"POST /events HTTP/1.1\r\nAuthorization: Bearer api-key\r\n{size}\r\n".encode()
    unfinished += b" " * (2**21 - 1)
    room = limits.OPEN_BODY_BYTES // 2**21

    def flood(count):
        """The server's memory at its height."""
        with ExitStack() as stack:
            held = stack.enter_context(selectors.DefaultSelector())
            for _ in range(count):
                connection = stack.enter_context(socket.create_connection(address))
                connection.sendall(unfinished)
                held.register(connection, selectors.EVENT_READ)
            eventually(lambda: len(held.select(0)) >= count - room)
            answers = [key.fileobj.recv(1000) for key, _ in held.select(0)]
            assert all(b"retry-after: 2" in each for each in answers)
            assert server.http.get("/items").is_success
            return process.memory_info().rss

    first, *_, last = map(flood, [2 * room, 2 * room, 2 * room, 8 * room])
    assert last - first < limits.OPEN_BODY_BYTES
