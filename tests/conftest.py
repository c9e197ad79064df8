import os
import socket
import threading
import uuid
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
import uvicorn
from hypothesis import settings as hypothesis_settings
from sqlalchemy import make_url

from palate.settings import Settings
from palate.store import open_database
from palate_app.api.launch import Launch
from palate_app.api.main import build_app
from palate_app.api.protocol import ImpatientProtocol
from palate_trainer.jobs.worker import Worker
from tests import support
from tests.support import need

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A developer's own settings must never point a test at their data.
for name in [name for name in os.environ if name.startswith("PALATE_")]:
    if not name.startswith("PALATE_TEST_"):
        del os.environ[name]


@pytest.fixture(scope="session")
def real_data():
    reason = "set PALATE_TEST_DATA to a folder with the public rating sets"
    return Path(need(os.environ.get("PALATE_TEST_DATA"), reason))


@pytest.fixture
def postgres_url(request):
    """An empty database of this test's own. A parameter gives it that encoding and the C locale."""
    reason = "set PALATE_TEST_POSTGRES to the URL of a Postgres that may create databases"
    server = need(os.environ.get("PALATE_TEST_POSTGRES"), reason)
    name = f"palate_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        encoding = getattr(request, "param", None)
        options = f"ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0" if encoding else ""
        admin.execute(f"CREATE DATABASE {name} {options}")
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    """Settings for an empty store, once on each database."""
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    return Settings(
        home=tmp_path / "home",
        database_url=url,
        admin_key="admin-key",
        api_key="api-key",
        retrain_minutes=0,
    )


@pytest.fixture
def db(settings):
    database = open_database(settings, create=True)
    settings.make_home()
    yield database
    database.close()


@pytest.fixture
def serve_here(settings, tmp_path):
    """Start the API on a real socket in this process, which is quicker than starting another."""
    with ExitStack() as stack:

        def start(access="keys"):
            open_database(settings, create=True).close()
            settings.make_home()
            app = build_app(settings, Launch(access=access, scratch=tmp_path / "scratch"))
            server = uvicorn.Server(
                uvicorn.Config(
                    app, log_config=None, lifespan="on", ws="none", http=ImpatientProtocol
                )
            )
            listener = socket.create_server(("127.0.0.1", 0))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            return stack.enter_context(
                httpx.Client(base_url=url, headers=support.ADMIN, timeout=120)
            )

        yield start


@pytest.fixture
def api(serve_here):
    """A client with the admin key. No trainer runs unless the test asks for `trainer`."""
    return serve_here()


@pytest.fixture
def trainer(db, settings):
    worker = Worker(db, settings)
    thread = threading.Thread(target=worker.run)
    thread.start()
    yield worker
    worker.stop.set()
    thread.join()


@pytest.fixture
def live(api, db, settings):
    """As `api`, with the generated ratings stored and a model live."""
    support.fill(db)
    job = api.post("/admin/train", json=support.QUICK).json()["id"]
    Worker(db, settings).run_next()
    assert support.finished(api, job)["model_version"] == 1
    return api


@pytest.fixture
def spawn(tmp_path):
    """Start commands as real processes. All are killed when the test ends."""
    started = []

    def start(*command, **options):
        log = tmp_path / f"process-{len(started)}.log"
        started.append(support.Process([str(word) for word in command], log, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.fixture
def serve(spawn, settings, tmp_path):
    """Start `palate serve` with these arguments and settings, and wait until it answers."""

    def start(*arguments, **more):
        port = support.free_port()
        env = support.environment(settings, **more) | {"TMPDIR": str(tmp_path)}
        return spawn(support.PALATE, "serve", "--port", port, *arguments, env=env).serving(port)

    return start
