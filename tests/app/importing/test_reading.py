"""Files as people really save them give the same rows as a clean one, or a clear refusal."""

import gzip
import io
import json
import zipfile
from collections import Counter
from datetime import UTC, datetime

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from palate.contract.admin import ImportOptions
from palate.errors import InvalidInput, TooLarge
from palate.scale import Scale
from palate_app.importing.importing import read_table
from palate_app.importing.scales import usual_scale
from palate_app.importing.sources import open_source
from tests.support import rows_of

JAN_31, FEB_1 = 1_706_659_200, 1_706_745_600
ROWS = [("007", "é", 4.5, JAN_31), ("7", "b", 1, FEB_1)]
CLEAN = f"user,item,rating,timestamp\n007,é,4.5,{JAN_31}\n7,b,1,{FEB_1}\n"
HEADER, BODY = CLEAN.split("\n", 1)


def dated(first, second):
    return CLEAN.replace(str(JAN_31), first).replace(str(FEB_1), second)


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet():
    times = [datetime.fromtimestamp(row[3], UTC) for row in ROWS]
    columns = {"userId": ["007", "7"], "item": ["é", "b"], "rating": [4.5, 1], "ts": times}
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet("Empty")
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes, no header": BODY.replace(",", "|"),
    "double colons": BODY.replace(",", "::"),
    "spaces": BODY.replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Ratings, by user and item\nExported 2024\n\n" + CLEAN,
    "title, no header": "My ratings\n" + BODY,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "padding": CLEAN.replace(",", " , "),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\n7,", f"\n{HEADER}\n7,"),
    "other names": CLEAN.replace(HEADER, "Customer ID,PRODUCT_ID,Stars,Rated At"),
    "reordered": f"id,date,score,movieId,movie,user_id\n1,{JAN_31},4.5,é,E,007\n2,{FEB_1},1,b,B,7",
    "review over two lines": CLEAN.replace("p\n", "p,review\n").replace("200\n", '200,"a,\nb"\n'),
    "milliseconds": dated(f"{JAN_31}000", f"{FEB_1}000"),
    "ISO dates": dated("2024-01-31", "2024-02-01T01:00:00+01:00"),
    "compact dates": dated("20240131", "20240201"),
    "day first": dated("31/01/2024", "01/02/2024"),
    "month first": dated("1/31/24", "2/1/24 12:00 AM"),
    "dotted dates": dated("31.01.2024", "01.02.2024"),
    "named months": dated("31 Jan 2024", '"February 1, 2024"'),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(anything=CLEAN),
    "JSON Lines": f'{{"user":"007","item":"é","rating":4.5,"timestamp":"2024-01-31"}}\n\n'
    f'{{"rating":1,"user":7,"item":"b","timestamp":{FEB_1}}}',
    "Parquet": parquet(),
    "workbook": workbook(
        ["Ratings"],
        [],
        HEADER.split(","),
        ["007", "é", 4.5, datetime(2024, 1, 31)],
        [7.0, "b", 1, 20240201],
    ),
    "JSON array": json.dumps(
        [dict(zip(HEADER.split(","), row, strict=True)) for row in ROWS], indent=1
    ),
    "nested JSON": "\n".join(
        json.dumps({"user": {"id": f" {u} "}, "asin": i, "overall": r, "vote": "9", "time": t})
        for u, i, r, t in ROWS
    ),
    "float ids": CLEAN.replace("\n7,", "\n7.0,"),
    "numpy's floats": CLEAN.replace("\n7,", "\n7.000000000000000000e+00,"),
    "a total": CLEAN + "Total,,5.5,\n",
    "nanoseconds": dated(f"{JAN_31}000000000", f"{FEB_1}000000"),
    "JavaScript's dates": dated("Wed Jan 31 2024 01:00:00 GMT+0100 (CET)", "2024-02-01"),
    "typed names": CLEAN.replace(
        HEADER, "user_id:token,item_id:token,rating:float,timestamp:float"
    ),
    "long names": CLEAN.replace(
        HEADER, "Reviewer Email,Product ID,Review Score,Review Creation Date"
    ),
    "bare quotes between tabs": f"user\titem\trating\ttext\tdate\n"
    f'007\té\t4.5\t"Big\t{JAN_31}\n7\tb\t1\t12"\t{FEB_1}',
}
REFUSED = {
    "--encoding": CLEAN.encode("cp1252"),
    "line 1 is not UTF-8": CLEAN.encode("utf-16"),
    "--columns user=COLUMN": CLEAN.replace("user", "who"),
    "several columns could be the item": "user,movie_id,book_id,rating\n1,2,3,4",
    "Say which is which": "1,2,3,4,5\n",
    "--date-order": dated("03/01/2024", "01/02/2024"),
    "year-first": dated("24-03-05", "23-11-09"),
    "rounded its ids": CLEAN.replace("007", "9.78044E+12"),
    "another separator": HEADER + "\n" + BODY.replace(",", " "),
    "or more cells": CLEAN.replace("\n0", "\n1,0").replace("\n7", "\n2,7"),
    "columns' numbers": "0,1,2,3\n" + BODY,
    "1 to 5 are not dates": "0,11,4,5\n1,12,5,1\n",
    "a user a row": "user,Alien,Heat,Up\nann,5,,3\nbob,,1,2\n",
    "would swallow": 'user,item,rating,text\n1,a,5,"Big\n2,b,3,ok\n3,c,1,12"\n',
    "--type NAME": "user,item,event,value\n1,a,star,5\n1,a,read,1\n",
    "line 2 opens a quote": CLEAN.replace("007", '"007'),
    "cut short": gzip.compress(CLEAN.encode())[:-9],
    "Parquet data": parquet()[:-9],
    "not valid JSON": '[\n {"user": 1}\n',
    "Save it as .xlsx or CSV": zipped(**{"[Content_Types].xml": "", "sheet": ""}),
    "holds no ratings": HEADER,
    "it holds no": "",
}


@pytest.fixture
def read(tmp_path):
    def checked(content, **options):
        path = tmp_path / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        with open_source(str(path), ImportOptions(**options)) as [part]:
            found = read_table(part, Scale(1, 5))
        rows = rows_of(found)
        assert found.report.skipped == len(found.bad_lines)
        assert found.report.rows == len(rows) + found.report.skipped
        return rows, {bad.line: bad.message for bad in found.bad_lines}

    return checked


@pytest.mark.parametrize("name", SAME)
def test_a_variant_reads_as_the_clean_file(read, name):
    assert read(SAME[name]) == (ROWS, {})


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(REFUSED[cause])


def test_options_settle_what_a_file_leaves_open(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16")[0] == ROWS
    assert read(CLEAN.replace("user", "Who"), columns="user=who")[0] == ROWS
    assert read("x,4,a,b,c\n", columns="rating=2,user=5,item=1")[0] == [("c", "x", 4, None)]
    assert read(dated("01/02/2024", "01/02/2024"), date_order="day-first")[0][0][3] == FEB_1


def test_a_time_may_have_a_column_of_its_own_and_naming_one_column_keeps_the_others(read):
    assert read("who,item,rating,date,time\na,b,5,2024-01-31,1:30 PM", columns="user=who")[0] == [
        ("a", "b", 5, JAN_31 + 48_600)
    ]
    assert read(BODY, columns="user=2,item=1")[0][0] == ("é", "007", 4.5, JAN_31)
    assert read("Const,Your Rating\nx,4\n", user="me")[0] == [("me", "x", 4, None)]


def test_small_numbers_are_an_order_or_a_spreadsheets_days_but_never_dates(read):
    assert "day-numbers" in read(dated("2024-01-31", "45323"))[1][3]
    assert list(read(dated("45322.5", "45323"))[1]) == [2, 3]
    assert list(read(dated("7", "2024-01-31"))[1]) == [2]
    assert read(dated("45322", "45323"), date_order="day-numbers")[0] == ROWS
    assert read(dated("24-01-31", "24-02-01"))[0] == ROWS
    assert [row[3] for row in read(dated("45322", "7"))[0]] == [45322, 7]


def test_a_column_must_be_able_to_name_an_attribute(read):
    with pytest.raises(InvalidInput, match="cannot name an attribute"):
        read(f"id,{'x' * 300}\n1,a\n", kind="items")


def test_a_missing_id_is_no_user(read):
    rows, bad = read("user,item,rating\nNULL,a,1\n\\N,a,1\nNaN,a,1\nNan,a,1\n")
    assert (rows, list(bad)) == ([("Nan", "a", 1, None)], [2, 3, 4])


def test_a_later_row_is_never_the_header(read):
    roles = "1,31,admin\n2,45,member\n3,27,customer\n"
    assert [user for user, _ in read(roles, kind="users")[0]] == ["1", "2", "3"]
    with pytest.raises(InvalidInput, match="'Ref', 'Title', 'Form'"):
        read("Ref,Title,Form\nx1,A,short\nx2,B,movie\nx3,C,movie\n", kind="items")


@pytest.mark.parametrize("kind", ["users", "items"])
@pytest.mark.parametrize("text", [CLEAN, "1,10,5,881250949\n2,10,3,881250949\n"])
def test_ratings_are_not_taken_for_users_or_items(read, kind, text):
    with pytest.raises(InvalidInput, match="looks like ratings"):
        read(text, kind=kind)


def test_bad_lines_are_named_by_their_place_in_the_file(read):
    lines = [
        "Title",
        HEADER,
        "a,b,nan",
        "",
        '"a\nb",c,3',
        "a,b,9",
        ",b,3",
        "a,b,4,5,6",
        "a,b,3,soon",
    ]
    rows, bad = read("\n".join([*lines, "a,b,3,4e9", 'a,"b"c,3', "a,b,1_0", "a,b,2"]))
    assert rows == [("a", "b", 2, None)]
    causes = {3: "missing", 5: "control", 7: "outside the scale 1 to 5", 8: "user: is missing"}
    causes |= {9: "5 cells", 10: "'soon'", 11: "future", 12: "quote", 13: "not a number"}
    assert bad.keys() == causes.keys()
    assert all(cause in bad[line] for line, cause in causes.items())


def test_json_lines_take_only_real_numbers(read):
    row = '{"user": 1, "item": 2, "rating": %s}'
    rows, bad = read("\n".join([row % "1", row % "true", row % "NaN", row % "[1]", "[]", "{"]))
    assert (rows, list(bad)) == ([("1", "2", 1, None)], [2, 3, 4, 5, 6])


def test_a_title_above_json_lines_is_named(read):
    rows, bad = read('# Ratings\n{"user": 1, "item": 2, "rating": 3}')
    assert (len(rows), "not valid JSON" in bad[1]) == (1, True)


def test_an_endless_line_is_refused(read):
    with pytest.raises(TooLarge, match="line 2 is longer"):
        read(HEADER + "\n" + "x" * 3_000_000)


@pytest.mark.parametrize(
    "cell",
    [
        "A|B",
        '"A, B"',
        "A;B",
        '"[""A"",""B""]"',
        "\"['A', 'B']\"",
        "\"[{'name': 'A'}, ['B']]\"",
        '"{A,B}"',
    ],
)
def test_genres_in_one_cell(read, cell):
    rows, _ = read(f"id,name,genre\n01,T,{cell}\n2,,(no genres listed)\n3,U,\n", kind="items")
    assert [(item, own["title"], own["genres"]) for item, own in rows] == [
        ("01", "T", ["A", "B"]),
        ("2", None, []),
        ("3", "U", []),
    ]


@pytest.mark.parametrize("names", ["price,Product Category", "subgenre,genre"])
def test_a_longer_name_for_genres_is_the_last_resort(read, names):
    assert read(f"sku,{names}\n1,x,A\n", kind="items")[0][0][1]["genres"] == ["A"]


def test_user_attributes_get_their_types(read):
    rows, _ = read("Users\nid;age;zip;height;vip;job\n1;31;01234;1,77;TRUE;?\n", kind="users")
    assert rows == [("1", {"attributes": {"age": 31, "zip": "01234", "height": 1.77, "vip": True}})]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((cell, 1250.5) for cell in ("1,250.5", "1.250,5", "1\xa0250,5", "1'250.50")),
        ("1.25E+03", 1250),
        ("1\xa0250", 1250),
        ("1,250,000", 1250000),
        ("£2.55", 2.55),
        *((cell, cell) for cell in ("1,250", "10.200.100.1", "555 123 456")),
    ],
)
def test_thousands_are_read_only_where_they_are_certain(read, cell, value):
    assert read(f"id\tincome\n1\t{cell}\n", kind="users")[0][0][1]["attributes"] == {
        "income": value
    }


@pytest.mark.parametrize(
    ("values", "scale"),
    [({1, 5}, (1, 5)), ({3, 4, 5}, (1, 5)), ({1.5, 5}, (0.5, 5)), ({0, 7, 10}, (0, 10))],
)
def test_usual_scales_are_recognised(values, scale):
    assert usual_scale(Counter(values), False, ImportOptions()) == Scale(*scale)


@pytest.mark.parametrize("values", [{0, 1, 2}, {1, 5, 55}, {3}, {-1, 1, 5}])
def test_other_ranges_need_the_option(values):
    with pytest.raises(InvalidInput, match=f"found {min(values)}.*--scale"):
        usual_scale(Counter(values), False, ImportOptions())
