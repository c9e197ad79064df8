import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from palate.errors import Conflict
from palate.store import open_database
from palate.store.migrate import VERSION_TABLE
from palate.store.tables import metadata
from tests.support import PALATE, environment


def test_migrations_build_the_declared_schema_under_our_prefix(db):
    with db.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert all(name.startswith("palate_") for name in inspect(connection).get_table_names())


def test_several_processes_can_start_on_an_empty_database(settings):
    command, env = [PALATE, "settings", "--scale", "1:5"], environment(settings)
    started = [subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) for _ in range(4)]
    assert [process.wait() for process in started] == [0] * 4


def test_a_newer_schema_is_refused(db, settings):
    with db.transaction() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(Conflict, match="newer Palate"):
        open_database(settings)


def test_commits_are_synced(db):
    asked, expected = (
        ("PRAGMA synchronous", 2) if db.is_sqlite else ("SHOW synchronous_commit", "on")
    )
    with db.write() as write:
        assert write.run(asked) == [(expected,)]
