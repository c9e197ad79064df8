import csv
import http.server
import shutil
import sqlite3
import threading
from functools import partial

import psycopg
import pyarrow.parquet
import pytest

from palate.contract.admin import ImportOptions
from palate.contract.schemas import ItemBody
from palate.errors import Conflict, InvalidInput
from palate.progress import SILENT, Progress
from palate.scale import Scale
from palate.settings import Settings
from palate.store import items, open_database, users
from palate.store.dump import dump
from palate.store.imports.undoing import undo_import
from palate.store.state import get_state
from palate.store.stats import get_stats
from palate.store.training import read_snapshot
from palate_app.exporting import export
from palate_app.importing import importing
from palate_app.importing.sources import open_source
from tests.support import store_requests

AWKWARD = ["007", "=1+1", "+1", "-x", "@a", " pad ", 'q"u,o;=t|e', "é🎬", "NaN", "12.0", "1E+15"]


def load(db, source, progress=SILENT, query=None, **given):
    options = ImportOptions(**given)
    return importing.import_source(db, open_source(str(source), options, query), options, progress)


def everything(db, kind="ratings"):
    return [tuple(row) for rows in dump(db, kind) for row in rows]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "input.csv").write_text(text)
        return tmp_path / "input.csv"

    return write


def test_one_bad_line_stores_nothing_and_the_counts_add_up(db, file):
    source = file("user,item,rating,timestamp\na,x,5,20\na,x,1,10\na,x,2,\nb,x,bad,1\nb,y,1,\n")
    with pytest.raises(InvalidInput, match=r"input\.csv line 5: rating 'bad'.*--skip-bad"):
        load(db, source)
    assert get_state(db).revision == 0
    report = load(db, source, skip_bad=True)
    assert (report.rows, report.stored, report.ignored, report.skipped) == (5, 2, 2, 1)
    assert everything(db) == [("a", "x", 5, 20), ("b", "y", 1, None)]


def test_the_first_import_sets_the_scale_and_later_ones_keep_to_it(db, file):
    assert load(db, file("a,x,0\nb,x,10\n")).scale_set.max == 10
    assert load(db, file("a,y,1\nb,y,5\n")).scale_set is None
    with pytest.raises(InvalidInput, match="outside the scale 0 to 10"):
        load(db, file("a,z,11\n"))
    with pytest.raises(Conflict, match="change the scale"):
        load(db, file("a,z,11\n"), scale="0:100")
    assert get_state(db).scale == Scale(0, 10)


def test_genres_one_a_row_add_up_across_transactions_and_replace_older_ones(db, file):
    items.put_item(db, "a", ItemBody(title="Kept", genres=["Old"], hidden=True))
    filler = "".join(f"{n},G\n" for n in range(4_100))
    for _ in range(2):
        load(db, file(f"item,genre\na,One\na,Two\n{filler}a,Three\n"), kind="items")
        assert everything(db, "items")[0] == (
            "a",
            "Kept",
            ["One", "Two", "Three"],
            True,
            None,
            None,
            {},
        )


def test_user_files_add_to_each_other(db, file):
    load(db, file("user,age,city\na,30,Oslo\n"), kind="users")
    load(db, file("user,age,job\na,31,\n"), kind="users")
    assert users.get_user(db, "a").attributes == {"age": 31, "city": "Oslo"}


def test_an_interrupted_import_blocks_training_until_it_is_run_again(db, file):
    source = file("".join(f"{n // 100},{n % 100},{1 + n % 5}\n" for n in range(60_000)))

    def crash(share, stage):
        if stage == "Storing" and share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load(db, source, Progress(crash))
    assert get_stats(db).ratings == 50_000
    db.lease_seconds = 0.5
    with pytest.raises(Conflict, match=r"input\.csv was interrupted"):
        read_snapshot(db, SILENT)
    (other := source.parent / "other").mkdir()
    (other / source.name).write_text("a,b,3\n")
    load(db, other / source.name)
    assert get_stats(db).unfinished_imports == ["ratings from input.csv"]
    undo_import(db)
    load(db, source)
    assert len(read_snapshot(db, SILENT).ratings.values) == 60_000


@pytest.fixture
def awkward(db):
    store_requests(db, [[(n, n, 1.1, None) for n in AWKWARD], [("t", "t", 5, 1.7e9 + 0.25)]])
    for name in AWKWARD:
        users.put_user(db, name, {name: name, "n": 1.5, "yes": True, "text": "12", "no": None})
        items.put_item(db, name, ItemBody(title=f"{name}\n\t=x", genres=[name, "B"], hidden=True))
    return db


@pytest.mark.parametrize("file_format", ["jsonl", "parquet"])
def test_exports_read_back_unchanged(awkward, tmp_path, file_format):
    copy = open_database(Settings(home=tmp_path / "copy"), create=True)
    for kind in ("ratings", "users", "items"):
        with (tmp_path / kind).open("wb") as target:
            assert export(awkward, kind, file_format, target) == len(AWKWARD) + 1
        load(copy, tmp_path / kind, kind=kind, scale="1:5")
        assert everything(copy, kind) == everything(awkward, kind)


def test_no_text_in_a_csv_export_is_a_formula(awkward, tmp_path):
    for kind in ("ratings", "users", "items"):
        with (tmp_path / kind).open("wb") as target:
            export(awkward, kind, "csv", target)
        for delimiter in ",;\t":
            with (tmp_path / kind).open(newline="") as text:
                cells = [cell for row in csv.reader(text, delimiter=delimiter) for cell in row]
            assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    lines = (tmp_path / "ratings").read_text().splitlines()
    assert lines[:3] == ["user,item,rating,timestamp", "007,007,1.1,", "'=1+1,'=1+1,1.1,"]


def test_a_query_on_the_users_own_postgres_cannot_write(db, postgres_url):
    with psycopg.connect(postgres_url) as own:
        own.execute(
            "CREATE TABLE reviews (user_id int, sku text, stars numeric, created_at timestamptz)"
        )
        own.execute("INSERT INTO reviews VALUES (1, '05%', 4.5, '1970-01-02 01:00+01')")
    url = postgres_url.replace("postgresql:", "postgres:")
    load(db, url, query="SELECT * FROM reviews WHERE sku::text LIKE '0%'", scale="1:5")
    assert everything(db) == [("1", "05%", 4.5, 86_400)]
    with pytest.raises(InvalidInput, match="refused it"):
        load(db, url, query="DELETE FROM reviews RETURNING *")


def test_a_query_on_the_users_own_sqlite(db, tmp_path):
    with sqlite3.connect(tmp_path / "own.db") as own:
        own.execute("CREATE TABLE films AS SELECT 1 AS id, 'T' AS title, 'A|B' AS genres")
    load(db, f"sqlite:///{tmp_path}/own.db", query="SELECT * FROM films", kind="items")
    assert everything(db, "items") == [("1", "T", ["A", "B"], False, None, None, {})]


def test_a_movielens_zip_by_url(db, real_data, tmp_path):
    shutil.make_archive(tmp_path / "set", "zip", real_data, "ml-100k")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert [file.stored for file in load(db, f"{url}/set.zip").files] == [1682, 943, 100_000]
        with pytest.raises(InvalidInput, match="404"):
            load(db, f"{url}/missing.zip")
        server.shutdown()


def test_upload_and_download(api):
    body = "who;item;rating\na;x;4,5\nb;x;oops\n"
    refused = api.post("/admin/import?columns=user=who&scale=1:5", content=body).json()
    assert [(bad["line"], refused["status"]) for bad in refused["errors"]] == [(3, 422)]
    assert refused["detail"].endswith("with skip_bad=true.")
    asked = api.post("/admin/import", content=body).json()
    assert "columns=user=COLUMN" in asked["detail"]
    assert "--" not in asked["detail"]
    form = {"columns": "user=who", "skip_bad": "true", "scale": "1:5"}
    assert (
        api.post("/admin/import", files={"file": ("r.csv", body)}, data=form).json()["stored"] == 1
    )
    assert api.get("/admin/export").text == "user,item,rating,timestamp\r\na,x,4.5,\r\n"


RESTAURANTS = {
    "restaurants/rating_final.csv": {"scale": "0:2"},
    "restaurants/userprofile.csv": {"kind": "users"},
    "restaurants/chefmozcuisine.csv": {"kind": "items", "columns": "genres=Rcuisine"},
}
PUBLIC_SETS = [
    (
        {"ml-100k": {}},
        (100_000, 943, 1682),
        (1, 5),
        "543",
        "Misérables, Les (1995)",
        ["Drama", "Musical"],
    ),
    (
        {"ml-1m": {}},
        (1_000_209, 6040, 3883),
        (1, 5),
        "73",
        "Misérables, Les (1995)",
        ["Drama", "Musical"],
    ),
    (
        {"ml-latest-small": {}},
        (100_836, 610, 9742),
        (0.5, 5),
        "73",
        "Misérables, Les (1995)",
        ["Drama", "War"],
    ),
    (
        {"movietweetings": {}},
        (100_000, 16_554, 10_506),
        (0, 10),
        "0002844",
        "Fantômas - À l'ombre de la guillotine (1913)",
        ["Crime", "Drama"],
    ),
    (RESTAURANTS, (1161, 138, 804), (0, 2), "135086", None, ["Fast_Food", "Burgers"]),
]


@pytest.mark.parametrize("expected", PUBLIC_SETS, ids=lambda each: next(iter(each[0])))
def test_public_sets_import_as_they_are(db, real_data, expected):
    sources, counts, scale, item, title, genres = expected
    for source, options in sources.items():
        load(db, real_data / source, **options)
    stats, found = get_stats(db), items.get_item(db, item)
    assert (stats.ratings, stats.users, stats.items) == counts
    assert get_state(db).scale == Scale(*scale)
    assert (found.title, sorted(found.genres)) == (title, sorted(genres))


def test_book_crossing_imports_as_it_is(db, real_data):
    source = real_data / "book-crossing/ratings.csv"
    with pytest.raises(InvalidInput, match="--unrated 0"):
        load(db, source, encoding="latin-1")
    report = load(db, source, encoding="latin-1", unrated=0)
    assert [(each.kind, each.new) for each in report.files] == [
        ("ratings", 15_111),
        ("events", 24_157),
    ]
    assert get_state(db).scale == Scale(1, 10)
    assert ("43842", "0739432540", "unrated", None, None) in everything(db, "events")


def test_invoice_lines_are_events_and_items(db, file):
    source = file(
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n"
        "1,A,MUG,6.0,2010-12-01 08:26:00,2.5,17.0\nC2,A,MUG,-1.0,2010-12-02 08:00:00,2.5,17.0\n"
        "3,A,damaged,4.0,2010-12-03 08:00:00,0,\n"
    )
    [report] = load(db, source, kind="events").files
    assert everything(db, "events") == [("17", "A", "purchase", 1291191960, 15)]
    assert [note[:9] for note in report.notes] == ["1 lines w", "1 returns", "Ids of us"]
    load(db, source, kind="items")
    assert everything(db, "items") == [("A", "MUG", [], False, None, None, {"UnitPrice": 2.5})]


def test_one_file_of_ratings_and_events_and_a_folder_of_parts(db, file, tmp_path):
    load(db, file("user,item,type,value\nu,a,star,5\nu,a,read,1\n"), type="star")
    assert (everything(db), everything(db, "events")) == (
        [("u", "a", 5, None)],
        [("u", "a", "read", None, 1)],
    )
    for item in "bc":
        (folder := tmp_path / "parts" / f"item={item}").mkdir(parents=True)
        pyarrow.parquet.write_table(
            pyarrow.table({"user": ["u"], "rating": [2]}), folder / "0.parquet"
        )
    (tmp_path / "parts/_SUCCESS").touch()
    assert load(db, tmp_path / "parts").new == 2


def test_a_file_cannot_set_another_scale_over_posted_ratings(db, file):
    store_requests(db, [[("u", "a", 5, None)]])
    with pytest.raises(Conflict, match="scale 1 to 5"):
        load(db, file("a,x,0\nb,x,100\n"))
    assert load(db, file("a,x,2\nb,x,3\n")).scale_set.max == 5


def test_an_import_says_when_requests_must_spell_an_id_otherwise(db, tmp_path):
    (tmp_path / "rows").write_text("user,item,rating\n17850.0,a,5\n13047.0,b,1\n")
    assert load(db, tmp_path / "rows").files[0].notes == [
        "Ids of users such as '17850.0' are stored as '17850'. Spell them so in requests."
    ]
