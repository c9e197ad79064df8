"""Other people's Postgres: their roles, encodings, URLs and poolers."""

import os
import shutil
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from pydantic import SecretStr
from sqlalchemy import make_url

from palate.errors import PalateError
from palate.store import open_database
from palate.store.migrate import VERSION_TABLE
from palate.store.tables import metadata
from tests.support import (
    accepts,
    eventually,
    fill,
    free_port,
    listed,
    need,
    only_on,
    run_palate,
    trained,
)

pytestmark = only_on("postgres")


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def role(admin):
    admin.execute(f"CREATE ROLE {(name := f'role_{uuid.uuid4().hex}')} LOGIN")
    yield name
    admin.execute(f"DROP OWNED BY {name} CASCADE; DROP ROLE {name}")


def change_url(settings, **parts):
    url = make_url(settings.database_url.get_secret_value()).set(**parts)
    settings.database_url = SecretStr(url.render_as_string(hide_password=False))
    return settings.database_url.get_secret_value()


def test_a_role_without_create_is_told_what_to_do(settings, admin, role):
    admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    change_url(settings, username=role)
    [line] = run_palate(settings, "settings", "--scale", "1:5", fails=True).stderr.splitlines()
    assert "?schema=NAME" in line
    admin.execute(f'CREATE SCHEMA "Our recs" AUTHORIZATION {role}')
    change_url(settings, query={"schema": "Our recs"})
    with closing(open_database(settings, create=True)) as db:
        fill(db)
    assert admin.execute('SELECT count(*) FROM "Our recs".palate_ratings').fetchone() == (5000,)


def test_an_unknown_option_is_named(settings):
    change_url(settings, query={"sslmod": "require"})
    with pytest.raises(PalateError, match="no option 'sslmod'"):
        open_database(settings, create=True)


def test_a_role_that_is_granted_every_new_table_reads_none_of_ours(settings, admin, role):
    admin.execute(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO {role}")
    with closing(open_database(settings, create=True)) as db:
        fill(db)
    with psycopg.connect(change_url(settings, username=role)) as anonymous:
        for table in [*metadata.tables, VERSION_TABLE]:
            assert anonymous.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
    with pytest.raises(PalateError, match="owner"):
        open_database(settings)


@pytest.mark.parametrize("postgres_url", ["SQL_ASCII", "UTF8"], indirect=True)
def test_any_text_is_stored_and_found_in_the_c_locale(postgres_url, live):
    live.put("/items/李", json={"title": "Élan Straße", "genres": ["Ужасы"]})
    live.post("/ratings", json={"user": "李", "item": "i1", "rating": 5}).raise_for_status()
    for part in ("élan", "ELAN", "E\N{COMBINING ACUTE ACCENT}lan", "strasse"):
        assert [item["id"] for item in live.get("/items", params={"q": part}).json()["items"]] == [
            "李"
        ]
    answer = live.get("/users/李/top?genre=ужасы")
    assert (listed(answer), answer.json()["basis"]) == (["李"], "ratings")


@pytest.mark.parametrize("postgres_url", ["LATIN1"], indirect=True)
def test_text_that_the_database_cannot_hold_fails_only_its_own_request(postgres_url, live):
    def rate_and_list(user):
        written = live.post("/ratings", json={"user": user, "item": "i1", "rating": 3})
        return written.status_code, live.get("/user/top", params={"id": user}).status_code

    with ThreadPoolExecutor(16) as clients:
        outcomes = list(clients.map(rate_and_list, ["李", "é", "u1", "u2"] * 40))
    assert outcomes == [(422, 422), *[(200, 200)] * 3] * 40
    before = live.get("/admin/stats").json()["users"]
    rows = "".join(f"new{n},5\n" for n in range(9000))
    refused = live.post("/admin/import?kind=users", content=f"user,age\n{rows}李,5\n")
    assert "LATIN1" in refused.json()["detail"]
    assert live.get("/admin/stats").json()["users"] == before


@pytest.fixture
def pooler(postgres_url, spawn):
    """The port of a PgBouncer in transaction mode, with two sessions to share."""
    program = need(
        shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), "no PgBouncer"
    )
    server, port = make_url(postgres_url), free_port()
    password = f"password={server.password}" if server.password else ""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (config := Path(folder) / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={server.host} port={server.port} user={server.username} "
            f"{password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
        )
        spawn(program, config, user="nobody" if os.geteuid() == 0 else None)
        eventually(lambda: accepts(port))
        yield port


@pytest.mark.parametrize("query", [{}, {"pgbouncer": "true", "schema": "recs"}])
def test_a_pooler_in_transaction_mode_works_under_load(settings, pooler, query, request, tmp_path):
    url = change_url(settings, host="127.0.0.1", port=pooler, query=query)
    live, _ = request.getfixturevalue("live"), request.getfixturevalue("trainer")

    def visit(n):
        first = listed(live.get(f"/users/u{n}/top"))[0]
        live.post("/ratings", json={"user": f"u{n}", "item": first, "rating": 4}).raise_for_status()
        live.get(f"/users/u{n}/ratings").raise_for_status()
        return first not in listed(live.get(f"/users/u{n}/top"))

    with ThreadPoolExecutor(12) as clients:
        visits = clients.map(visit, range(150))
        assert trained(live) == 2
        assert all(visits)
    run_palate(settings, "backup", tmp_path / "b.zip")
    own = "SELECT user_key AS user_id, item_key AS item_id, rating FROM palate_ratings LIMIT 7"
    assert "7 ratings stored" in run_palate(settings, "import", url, "--query", own).stdout
    with psycopg.connect(change_url(settings, query={})) as neighbour:
        assert neighbour.execute("SHOW lock_timeout").fetchone() == ("0",)
