"""Behind nginx, as it is most often set up: under a prefix, decoding paths and merging slashes."""

import os
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import quote

import httpx
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from palate import Client
from palate.store.new_ids import misread_as
from tests.support import ADMIN, accepts, eventually, free_port, need, only_on

pytestmark = only_on("sqlite")


@pytest.fixture
def proxied(live, spawn, tmp_path):
    program = need(shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin"), "no nginx")
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        + f"server {{ listen 127.0.0.1:{port};"
        + f"location /recs/ {{ proxy_pass {live.base_url}/; }} }} }}"
    )
    spawn(program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    eventually(lambda: accepts(port))
    return f"http://127.0.0.1:{port}/recs"


def rename(settings, table, old, new):
    """As a store from 0.1.0 may have it."""
    with closing(sqlite3.connect(settings.home / "palate.db")) as connection, connection:
        connection.execute(
            "UPDATE palate_state SET revision = revision + 1, catalogue_revision = revision + 1"
        )
        latest = "revision = (SELECT revision FROM palate_state)"
        connection.execute(f"UPDATE palate_{table} SET id = ?, {latest} WHERE id = ?", (new, old))


def test_the_client_reaches_exactly_the_id_it_names(proxied, settings):
    rename(settings, "users", "u2", "/u1")
    rename(settings, "items", "i2", "/i1")
    with Client(proxied, "admin-key") as palate:
        palate.rate("/u1", "/i1", 5)
        palate.rate("/u1", "a+b &c=/%2F", 5)
        palate.delete_rating("/u1", "a+b &c=/%2F")
        assert palate.top("/u1").user == palate.put_user("/u1", {"a": 1}).id == "/u1"
        assert palate.similar("/i1").item == palate.put_item("/i1", "Other").id == "/i1"
        assert "/i1" in [rating.item for rating in palate.ratings("/u1")]
        palate.delete_user("/u1")
        palate.delete_item("/i1")
        assert (palate.get_user("u1").id, palate.get_item("i1").title) == ("u1", "Film 1")
        assert (palate.stats().users, palate.stats().items) == (199, 80)


def test_no_id_that_can_be_created_leads_to_another(proxied):
    http = httpx.Client(headers=ADMIN)
    pieces = st.sampled_from(
        ["/", "//", ".", "..", "u1", "i1", "top", "ratings", "users", "%2F", "?"]
    )

    @hypothesis_settings(max_examples=300)
    @given(st.lists(pieces, min_size=1, max_size=5).map("".join))
    def check(name):
        created = http.put(f"{proxied}/user", params={"id": name}, json={})
        assert created.status_code == (422 if misread_as(name) or name in (".", "..") else 200)
        for ending in ("", "/top", "/ratings") if created.is_success else ():
            answer = http.get(f"{proxied}/users/{quote(name, safe='')}{ending}")
            assert not answer.is_success or name in (
                answer.json().get("id"),
                answer.json().get("user"),
            )

    check()
    for name in ("/u1", "u1/", "x/../u1", "u1/ratings/i1"):
        rating = {"user": "u1", "item": name, "rating": 3}
        assert "proxy" in http.post(f"{proxied}/ratings", json=rating).json()["detail"]
    rows = "user,item,rating\n/u1,i1,5\nu1,https://shop.example/a/b,5\n"
    report = http.post(f"{proxied}/admin/import?skip_bad=true", content=rows).json()
    assert (report["stored"], report["bad_lines"][0]["line"]) == (1, 2)


def test_a_location_holds_under_a_prefix(proxied):
    queued = httpx.post(f"{proxied}/admin/train", headers=ADMIN)
    assert httpx.get(queued.url.join(queued.headers["location"]), headers=ADMIN).json()["id"] == 2


def test_the_dashboard_reaches_the_id_it_names(proxied, settings, browser):
    rename(settings, "users", "u2", "/nobody")
    with browser.new_page() as page:
        page.goto(f"{proxied}/#key=admin-key")
        page.get_by_role("link", name="Explore", exact=True).click()
        page.get_by_label("User id").fill("/nobody")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Their list")).to_contain_text("from ratings")


def test_every_route_with_an_id_executes_from_the_reference(proxied, live, browser):
    paths = live.get("/openapi.json").json()["paths"]
    with browser.new_page(extra_http_headers=ADMIN) as page:
        page.goto(f"{proxied}/docs")
        executed = 0
        for operation in (each for path in paths.values() for each in path.values()):
            ids = {
                each["name"]
                for each in operation.get("parameters", ())
                if each["required"] and each["schema"]["type"] != "integer"
            }
            if not ids:
                continue
            block = page.locator(f"#operations-{operation['tags'][0]}-{operation['operationId']}")
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
            for name in ids:
                block.get_by_placeholder(name, exact=True).fill("x7")
            with page.expect_response(lambda response: "x7" in response.url) as sent:
                block.get_by_role("button", name="Execute").click()
            assert sent.value.ok or "json" in sent.value.headers["content-type"]
            block.locator(".opblock-summary-control").click()
            executed += 1
    assert executed >= 21
