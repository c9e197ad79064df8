import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from palate import ApiError, Client


@pytest.fixture
def client(live):
    with Client(str(live.base_url), "admin-key") as opened:
        yield opened


def test_importing_the_client_leaves_the_numeric_stack_alone():
    code = "import sys; from palate import Client; print({'numba', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_data_calls(client):
    assert client.rate("a/b", "i2", 5, datetime(2020, 1, 1, tzinfo=UTC)).stored == 1
    assert [(r.item, r.timestamp) for r in client.ratings("a/b")] == [("i2", 1_577_836_800)]
    top = client.top("a/b", 3, genre="Horror", exclude=["i6"], explain=True)
    assert (
        top.items
        == client.top_for_visitor({"i2": 5}, 3, genre="Horror", exclude=["i6"], explain=True).items
    )
    assert top.items[0].because[0].item == "i2"
    assert client.predict("a/b", top.items[0].item).rating == top.items[0].rating
    assert len(client.similar("i2", 4).items) == 4
    assert client.put_user("a/b", {"age": 3}) == client.get_user("a/b")
    assert client.put_item(9, "Nine") == client.get_item("9") == next(client.items("nine"))
    with pytest.raises(ValueError, match="an id is text"):
        client.delete_rating("a/b", "..")
    client.delete_rating("a/b", "i2")
    client.delete_item(9)
    client.delete_user("a/b")
    with pytest.raises(ApiError, match="no user") as refused:
        client.get_user("a/b")
    assert refused.value.status == 404


def test_batches_and_pages_have_no_limit(client):
    pairs = [(f"v{n % 1500}", f"i{n // 1500}") for n in range(10_500)]
    assert client.rate_many({"user": u, "item": i, "rating": 3} for u, i in pairs).stored == 10_500
    assert [(p.user, p.item) for p in client.predict_many(iter(pairs))] == pairs
    assert len(list(client.users())) == 1_700


def test_admin_calls(client, trainer, tmp_path):
    assert client.wait(client.train("baseline")).model_version == client.ready().model_version == 2
    assert client.activate(1).pinned
    client.delete_model(2)
    assert [version.version for version in client.models().models] == [1]
    assert client.wait(client.evaluate(["user-mean"], folds=2)).metrics[0]["model"] == "user-mean"
    assert client.wait(client.tune("baseline", trials=2)).metrics["trials"] == 2
    with pytest.raises(ApiError, match="diverged"):
        client.wait(client.train("mf", {"learning_rate": 50, "regularization": 0}))
    slow = client.train("bayes", {"epochs": 5000})
    with pytest.raises(TimeoutError):
        client.wait(slow, timeout=0)
    assert client.cancel(slow.id).status == next(client.jobs()).status == "cancelled"
    client.export_file(tmp_path / "all.parquet")
    assert client.import_file(tmp_path / "all.parquet").stored == client.stats().ratings == 5000
    assert client.change_settings((0, 10)) == client.settings()


@pytest.fixture
def dropping():
    """A server that hangs up on every other request, and the requests that it saw."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            seen.append(self.path)
            if len(seen) % 2 == 0:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b'{"stored": 1, "ignored": 0, "id": "u", "attributes": {}}')

        do_GET = do_POST = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()


def test_a_dropped_connection_is_retried_unless_that_could_start_a_second_job(dropping):
    url, seen = dropping
    with Client(url) as palate:
        assert (palate.get_user("u").id, palate.rate("u", "i", 3).stored) == ("u", 1)
        with pytest.raises(httpx.TransportError):
            palate.train()
    assert seen.count("/admin/train") == 1


def test_calls_to_this_machine_pass_by_a_proxy(api, dropping, monkeypatch):
    proxy, seen = dropping
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy)
    for host in ("127.0.0.1", "localhost"):
        assert Client(f"http://{host}:{api.base_url.port}", "admin-key").stats().ratings == 0
    assert seen == []
    Client("http://palate.example").get_user("u")
    assert seen[-1] == "http://palate.example/user?id=u"
