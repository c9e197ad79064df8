import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from sqlalchemy import event

from palate.errors import Unavailable
from palate.store import open_database, users
from palate.store.dump import dump
from tests.support import (
    PALATE,
    environment,
    eventually,
    fill,
    free_port,
    need,
    only_on,
    run_palate,
    store_requests,
    trained,
)

pytestmark = only_on("sqlite")


def test_no_write_starts_until_the_commit_before_it_has_returned(db, settings):
    """A checkpoint runs inside a commit, after SQLite has let go of its own lock."""
    order = []
    with closing(open_database(settings)) as other:

        def write():
            with other.write():
                order.append("second write")

        def as_a_checkpoint_would(connection):
            connection.connection.commit()
            second.start()
            second.join(0.5)
            order.append("first commit")

        second = threading.Thread(target=write)
        event.listen(db.engines.writer, "commit", as_a_checkpoint_would, once=True)
        store_requests(db, [[("u", "i", 3, None)]])
        second.join()
    assert order == ["first commit", "second write"]


def test_a_user_deleted_during_an_export_is_erased_when_it_ends(db, settings):
    def is_on_disk():
        # By another process: closing a file here would drop this one's locks on it.
        return not subprocess.run(["grep", "-rq", "someone@example.com", settings.home]).returncode

    fill(db)
    users.put_user(db, "someone@example.com", {})
    next(export := dump(db, "users"))
    users.delete_user(db, "someone@example.com")
    assert is_on_disk()
    export.close()
    eventually(lambda: not is_on_disk(), 10)


def test_an_old_sqlite_works(settings, spawn, tmp_path):
    library = need(os.environ.get("PALATE_TEST_OLD_SQLITE"), "set PALATE_TEST_OLD_SQLITE")
    env = environment(settings) | {"LD_PRELOAD": library}
    version = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    assert subprocess.check_output(version, env=env, text=True) < "3.35"
    (tmp_path / "r.csv").write_text("".join(f"u{n % 9},i{n % 20},{1 + n % 5}\n" for n in range(99)))
    for command in ("import r.csv", "import r.csv", "train", "backup b", "restore b --replace"):
        subprocess.run([PALATE, *command.split()], env=env, cwd=tmp_path, check=True)
    port = free_port()
    http = spawn(PALATE, "serve", "--port", port, env=env).serving(port).http
    http.post("/ratings", json={"user": "u1", "item": "new", "rating": 3}).raise_for_status()
    assert trained(http) == 2
    assert all(
        http.get(path).is_success for path in ("/users/u1/top", "/admin/stats", "/items?q=a")
    )


def test_an_older_one_is_named(settings, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(Unavailable, match=r"needs 3\.30"):
        open_database(settings, create=True)


def test_a_damaged_file_is_named_with_the_cure(settings):
    settings.make_home()
    (settings.home / "palate.db").write_text("x" * 5000)
    assert "palate restore" in run_palate(settings, "models", fails=True).stderr
