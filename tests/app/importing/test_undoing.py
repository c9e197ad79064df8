"""Imports that are tried, mirrored and taken back."""

import json
import sqlite3
from collections import Counter

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from sqlalchemy import select, update

from palate.contract.schemas import ItemBody
from palate.errors import Conflict, NotFound
from palate.progress import Progress
from palate.store import items, tables, users
from palate.store.imports import log, staging
from palate.store.imports.undoing import undo_import
from palate.store.state import get_state
from palate.store.stats import get_stats
from tests.app.importing.test_importing import everything, load
from tests.support import only_on, run_palate, store_requests

USER, ITEM = st.sampled_from("uvwx"), st.sampled_from("abcd")
TIME = st.sampled_from([None, 1e9, 1.7e9 + 0.123456, 1.7e9 + 1 / 3])
OWN = st.dictionaries(st.sampled_from("pq"), st.sampled_from([1, 0.1, "x", ["y"]]))
ROWS = {
    "ratings": {
        "user": USER,
        "item": ITEM,
        "rating": st.sampled_from([1, 10 / 3, 5]),
        "timestamp": TIME,
    },
    "events": {
        "user": USER,
        "item": ITEM,
        "type": st.sampled_from(["view", "buy"]),
        "timestamp": TIME,
    }
    | {"value": st.sampled_from([None, 0.1 + 0.2])},
    "users": {"user": USER, "attributes": OWN},
    "items": {"item": ITEM, "title": st.sampled_from([None, "T", "U"]), "attributes": OWN},
}
KEYS = {"ratings": ["user", "item"], "events": ["user", "item", "type", "timestamp"]}
IMPORTS = st.one_of(
    st.tuples(
        st.just(kind), st.lists(st.fixed_dictionaries(row), min_size=1, max_size=9), st.booleans()
    )
    for kind, row in ROWS.items()
)


def exports(db):
    state = get_state(db)
    return [everything(db, kind) for kind in ROWS], state.scale_is_set and state.scale


def saved(folder, rows):
    (folder / "rows").write_text("\n".join(map(json.dumps, rows)))
    return folder / "rows"


def mirrored(kind, rows):
    """Rows that are each about something else, as an export would have them."""
    if kind == "events":
        rows = [
            row | {"timestamp": row["timestamp"] and round(row["timestamp"], 6)} for row in rows
        ]
    if kind == "items":
        return [(r["item"], r["title"], [], False, None, None, r["attributes"]) for r in rows]
    return [tuple(row[name] for name in ROWS[kind]) for row in rows]


@hypothesis_settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(IMPORTS, min_size=3, max_size=6))
def test_a_mirror_equals_its_source_and_an_undo_leaves_every_export_as_it_was(
    db, tmp_path, imports
):
    before = []
    for kind, rows, mirror in imports:
        if mirror:
            rows = list(
                {str([r[k] for k in KEYS.get(kind, [kind[:-1]])]): r for r in rows}.values()
            )
        before.append(exports(db))
        options = {"kind": kind, "mirror": mirror, "yes": True, "scale": "1:9"}
        tried = load(db, saved(tmp_path, rows), dry_run=True, **options)
        assert exports(db) == before[-1]
        report = load(db, tmp_path / "rows", **options)
        assert report.files == tried.files
        assert_counted(db)
        assert report.new + report.changed + report.unchanged + report.superseded == len(rows)
        if mirror:
            assert sorted(everything(db, kind), key=lambda r: str(r[:4])) == sorted(
                mirrored(kind, rows), key=lambda r: str(r[:4])
            )
    revision, again = get_state(db).revision, load(db, tmp_path / "rows", **options)
    assert (again.new, again.changed, get_state(db).revision) == (0, 0, revision)
    undo_import(db)
    while before:
        undo_import(db)
        assert exports(db) == before.pop()
        assert_counted(db)


def assert_counted(db):
    assert get_stats(db).event_types == Counter(row[2] for row in everything(db, "events"))


def rated(*rows):
    return [{"user": user, "item": item, "rating": rating} for user, item, rating in rows]


def test_an_undo_leaves_later_writes_alone(db, tmp_path):
    load(db, saved(tmp_path, rated(("u", "a", 1), ("u", "b", 1), ("u", "c", 5))))
    wrong = load(db, saved(tmp_path, rated(*(("u", item, 2) for item in "abcd"), ("v", "e", 2))))
    store_requests(db, [[("u", "a", 3, 1e9), ("w", "e", 3, 1e9)]])
    items.delete_item(db, "c")
    undone = undo_import(db, wrong.id)
    assert everything(db) == [("u", "a", 3, 1e9), ("u", "b", 1, None), ("w", "e", 3, 1e9)]
    assert (undone.restored, undone.kept) == (3, 2)
    assert [row[0] for kind in ("users", "items") for row in everything(db, kind)] == list("uwabe")
    with pytest.raises(Conflict, match="already"):
        undo_import(db, wrong.id)

    load(
        db, saved(tmp_path, [{"item": "a", "title": "Wrong", "price": 1, "size": 1}]), kind="items"
    )
    items.put_item(db, "a", ItemBody(attributes={"price": 2}))
    undo_import(db)
    assert everything(db, "items")[0] == ("a", None, [], False, None, None, {"price": 2})


def test_a_mirror_asks_before_a_large_loss_and_keeps_what_arrives_meanwhile(db, tmp_path):
    with sqlite3.connect(tmp_path / "own.db") as own:
        own.execute("CREATE TABLE r (user, item, rating)")
        own.executemany("INSERT INTO r VALUES (?, ?, 5)", [(n % 4, n) for n in range(40)])
    url, query = f"sqlite:///{tmp_path}/own.db", "SELECT * FROM r WHERE item >= {}".format
    load(db, url, query=query(0))
    assert load(db, url, query=query(99)).rows == 0
    with pytest.raises(Conflict, match="remove 40 of 40 ratings"):
        load(db, url, query=query(99), mirror=True)

    with pytest.raises(Conflict, match="lines are bad"):
        load(
            db,
            url,
            query="SELECT user, nullif(item, 7) AS item, rating FROM r",
            mirror=True,
            skip_bad=True,
        )

    def post(_share, stage):
        if stage.startswith("Checking"):
            store_requests(db, [[("0", "0", 2, 1e9), ("0", "39", 2, 1e9), ("new", "1", 2, 1e9)]])

    load(db, url, Progress(post), query=query(5), mirror=True)
    assert {row[:2] for row in everything(db) if row[2] == 2 or int(row[1]) < 5} == {
        ("0", "0"),
        ("0", "39"),
        ("new", "1"),
    }


def test_the_journal_goes_with_its_user_and_with_time(db, tmp_path):
    def owners():
        with db.read() as connection:
            return set(connection.scalars(select(tables.undo.c.owner)))

    load(db, saved(tmp_path, rated(*((user, "a", 5) for user in "uvw"))))
    load(db, saved(tmp_path, [{"user": "u"}, {"user": "v"}]), kind="users", mirror=True)
    for user in "vw":
        users.delete_user(db, user)
    assert owners() == {"u", "a"}
    undo_import(db)
    assert everything(db) == [("u", "a", 5, None)]
    with db.locked() as connection:
        connection.execute(update(tables.imports).values(heartbeat=db.now - 8 * 86_400))
    log.expire_imports(db)
    assert not owners()
    with pytest.raises(NotFound):
        undo_import(db)


@only_on("sqlite")
def test_more_ids_and_rows_than_memory_holds(db, tmp_path, monkeypatch):
    for name in ("ROWS_AT_A_TIME", "_ROWS_IN_A_RUN", "_IDS_IN_MEMORY"):
        monkeypatch.setattr(staging, name, 900)
    rows = [(f"u{n * 7 % 2_000}", f"i{n % 1_501}", 1 + n % 5) for n in range(12_000)]
    assert load(db, saved(tmp_path, rated(*rows, *rows[:50]))).superseded == 50
    assert sorted(row[:3] for row in everything(db)) == sorted(rows)


@only_on("sqlite")
def test_the_commands(settings, tmp_path):
    source = saved(tmp_path, [{"user": "u", "film": "a", "stars": 5, "date": "2024-01-31", "x": 1}])
    tried = run_palate(settings, "import", source, "--dry-run").stdout
    assert all(part in tried for part in ("item = film", "Unused: x", "2024-01-31", "1 new"))
    assert not settings.home.exists()
    assert "palate imports undo 1" in run_palate(settings, "import", source).stdout
    assert "ratings from rows" in run_palate(settings, "imports").stdout
    assert "1 rows restored" in run_palate(settings, "imports", "undo").stdout


@only_on("sqlite")
def test_a_large_first_import_builds_its_indexes_last(db, tmp_path, monkeypatch):
    def names():
        with db.read() as connection:
            return set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())

    monkeypatch.setattr(staging, "ROWS_AT_A_TIME", 1)
    before, seen = names(), []
    source = saved(tmp_path, rated(*((n, "a", 5) for n in range(40))))
    load(db, source, Progress(lambda *_: seen.append(before - names())))
    assert (seen[-1], names()) == ({"palate_ratings_item", "palate_events_item"}, before)
