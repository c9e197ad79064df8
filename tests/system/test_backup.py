"""Backups, and the other ways in which people copy a store or run from the wrong folder."""

import re
import shutil
import sqlite3
import subprocess
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import func, inspect, select

from palate.artefacts.store import ArtefactStore
from palate.errors import InvalidInput
from palate.progress import SILENT, Progress
from palate.settings import Settings
from palate.store import jobs, open_database, tables
from palate.store.freshness import count_activity
from palate.store.migrate import VERSION_TABLE
from palate.store.state import get_state
from palate_app.backup import open_backup, restore_backup, write_backup
from palate_trainer.jobs.worker import Worker
from tests.released.record import CONTENTS
from tests.support import (
    PALATE,
    QUICK,
    ROOT,
    environment,
    fill,
    listed,
    only_on,
    run_palate,
    store_requests,
)

QUESTIONS = ["/users/u1/top", "/predict?user=u2&item=i3", "/items?q=film+7"]


def everything(api):
    answers = [api.get(path).raise_for_status().text for path in [*CONTENTS, *QUESTIONS]]
    return [re.sub(r'"(folder|list_id)":"[^"]*"', "", answer) for answer in answers]


@pytest.fixture
def archive(live, db, settings, tmp_path):
    write_backup(db, ArtefactStore(settings), path := tmp_path / "backup.zip", SILENT)
    return path


def restore(path, db, settings, progress=SILENT):
    with open_backup(path) as backup:
        restore_backup(backup, db, ArtefactStore(settings), True, progress)


def test_the_manuals_commands_restore_under_running_workers(live, settings, serve_here, tmp_path):
    manual = (ROOT / "docs/deployment.md").read_text().partition("## Backup")[2]
    back_up, put_back = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)[:2]
    env = environment(settings)
    env["PATH"] = f"{Path(PALATE).parent}:{env['PATH']}"
    workers = [live, serve_here()]
    live.put("/admin/settings", json={"scale": {"min": 0, "max": 5}, "liked_above": 2})
    before = everything(live)
    subprocess.run(["bash", "-ec", back_up], env=env, cwd=tmp_path, check=True)

    live.post("/ratings", json={"user": "u1", "item": "i0", "rating": 0})
    live.put(f"/items/{listed(live.get(QUESTIONS[0]))[0]}", json={"hidden": True})
    live.delete("/users/u2")
    changed = [everything(worker) for worker in workers]
    [file] = tmp_path.glob("*.zip")
    assert file.stat().st_mode & 0o077 == 0
    assert "--replace" in run_palate(settings, "restore", file, fails=True).stderr
    assert everything(live) == changed[0] != before

    subprocess.run(["bash", "-ec", put_back], env=env, cwd=tmp_path, check=True)
    assert [everything(worker) for worker in workers] == [before, before]
    assert len(list((settings.home / "artefacts").iterdir())) == 1


@only_on("sqlite")
def test_a_store_moves_to_postgres_and_back_with_every_table(
    live, db, settings, postgres_url, tmp_path
):
    def rows(where):
        with closing(open_database(where)) as opened, opened.read() as connection:
            names = set(inspect(connection).get_table_names()) - {VERSION_TABLE}
            found = {
                name: connection.execute(select(table).order_by(*table.primary_key)).all()
                for name, table in tables.metadata.tables.items()
            }
            assert found.keys() == names
            return repr(found).replace(get_state(opened).instance, "")

    live.put("/admin/settings", json={"scale": {"min": -1, "max": 5}, "liked_above": 2.5})
    live.put("/items/李\\N", json={"title": "Tab\t, \\N and \n", "genres": ["é"]})
    live.post("/ratings", json={"user": "007", "item": "i1", "rating": 0.1})
    live.post("/events", json={"user": "007", "item": "i2", "type": "buy", "value": 0.1})
    second = Settings(home=tmp_path / "second", database_url=postgres_url)
    third = Settings(home=tmp_path / "third")
    for source, target in [(settings, second), (second, third)]:
        run_palate(source, "backup", tmp_path / "moved")
        assert "Created a new" in run_palate(target, "restore", tmp_path / "moved").stderr
    assert rows(third) == rows(settings)
    run_palate(third, "models", "activate", 1)


def test_a_backup_is_of_one_moment(live, db, settings, tmp_path):
    def write_a_pair(_share, _stage):
        name = f"late{count_activity(db, 'ratings')}"
        store_requests(db, [[(name, name, 3, None)]])

    write_backup(db, ArtefactStore(settings), tmp_path / "b.zip", Progress(write_a_pair))
    with open_backup(tmp_path / "b.zip") as backup:
        rows = backup.contents.rows
        assert rows["ratings"] - 5000 == rows["users"] - 200 == rows["items"] - 80
        assert (
            rows["ratings"]
            == get_state(backup.copy).ratings_written
            < count_activity(db, "ratings") - 5
        )


@only_on("sqlite")
def test_a_damaged_archive_is_refused(archive, tmp_path):
    whole = archive.read_bytes()
    with zipfile.ZipFile(archive) as opened:
        places = [each.header_offset + 100 + each.compress_size // 2 for each in opened.infolist()]
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (places[0], places[-2])
    ]
    for content in [b"", b"user,item,rating\n", whole[: len(whole) // 2], *flipped]:
        archive.write_bytes(content)
        with pytest.raises(InvalidInput, match="Nothing was changed"), open_backup(archive):
            pass


def test_a_restore_that_stops_half_way_changes_nothing(archive, live, db, settings):
    def interrupt(share, _stage):
        if share > 0.8:
            raise KeyboardInterrupt

    live.post("/ratings", json={"user": "u1", "item": "i0", "rating": 1})
    before, folders = everything(live), set((settings.home / "artefacts").iterdir())
    with pytest.raises(KeyboardInterrupt):
        restore(archive, db, settings, Progress(interrupt))
    assert (everything(live), set((settings.home / "artefacts").iterdir())) == (before, folders)


def test_work_begun_before_a_restore_cannot_end_in_the_restored_store(live, db, settings, tmp_path):
    live.post("/admin/train", json=QUICK)
    lease = jobs.claim(db)
    write_backup(db, ArtefactStore(settings), tmp_path / "b.zip", SILENT)
    restore(tmp_path / "b.zip", db, settings)
    with pytest.raises(jobs.LeaseLost):
        jobs.renew(db, lease, 0.5, "Fitting")
    db.lease_seconds = -1
    assert Worker(db, settings).run_next()
    assert get_state(db).live_version == 2


def test_requests_during_a_restore_all_succeed(archive, live, db, settings):
    restoring = threading.Thread(target=restore, args=(archive, db, settings))
    restoring.start()
    pairs = {"pairs": [{"user": f"u{n}", "item": "i1"} for n in range(200)]}
    while restoring.is_alive():
        live.post("/predict", json=pairs).raise_for_status()
        live.put("/items/i1", json={"title": "Changed"}).raise_for_status()
    assert count_activity(db, "ratings") == 5000


def test_lost_model_files_do_not_stop_a_backup_of_the_data(live, db, settings, tmp_path):
    shutil.rmtree(settings.home / "artefacts")
    assert "Version 1 is without" in run_palate(settings, "backup", tmp_path / "b.zip").stderr
    live.delete("/users/u1")
    restore(tmp_path / "b.zip", db, settings)
    assert count_activity(db, "ratings") == 5000


@only_on("sqlite")
@pytest.mark.parametrize("workers", [1, 2])
def test_after_a_clean_stop_the_file_alone_is_the_store(serve, settings, workers):
    with closing(open_database(settings, create=True)) as db:
        fill(db)
        jobs.enqueue(db, "train", QUICK)
        Worker(db, settings).run_next()
    server = serve("--workers", workers)
    listed(server.http.get("/users/u1/top"))
    server.http.post("/ratings", json={"user": "new", "item": "i1", "rating": 5})
    server.popen.terminate()
    server.popen.wait(60)
    assert not list(settings.home.glob("palate.db-*"))
    with closing(sqlite3.connect(settings.home / "palate.db")) as connection:
        assert connection.execute("SELECT count(*) FROM palate_ratings").fetchone() == (5001,)


@only_on("postgres")
def test_a_dump_loaded_over_a_started_store_leaves_one_state(db, settings):
    fill(db)
    with psycopg.connect(settings.database_url.get_secret_value()) as connection:
        connection.execute(
            "INSERT INTO palate_state VALUES ('empty', 0, 0, 0, null, null, null, 0, null, false)"
        )
    with closing(open_database(settings)) as again, again.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.state)) == 1
        assert get_state(again).ratings_written == 5000


def test_only_commands_that_bring_data_create_a_store(settings, tmp_path):
    (nightly := tmp_path / "nightly.parquet").write_text("last night's")
    settings.admin_key = None
    for command in (
        ["export", nightly],
        ["backup", nightly],
        ["train"],
        ["models"],
        ["settings"],
        ["keys"],
        ["worker", "--check"],
        ["evaluate"],
    ):
        [line] = run_palate(settings, *command, fails=True).stderr.splitlines()
        assert "PALATE_HOME" in line
    run_palate(settings, "import", tmp_path / "absent.csv", fails=True)
    assert (nightly.read_text(), settings.home.exists()) == ("last night's", False)
    (tmp_path / "r.csv").write_text("u,i,5\n")
    said = [run_palate(settings, "import", tmp_path / "r.csv").stderr for _ in range(2)]
    assert ["Created a new, empty store" in each for each in said] == [True, False]


@only_on("postgres")
def test_training_from_another_folder_names_no_version(live, db, settings, tmp_path):
    elsewhere = settings.model_copy(update={"home": tmp_path / "elsewhere"})
    assert "no Palate home" in run_palate(elsewhere, "train", fails=True).stderr
    assert (get_state(db).live_version, elsewhere.home.exists()) == (1, False)
