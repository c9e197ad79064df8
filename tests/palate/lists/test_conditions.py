"""Conditions against SQLite's own reading of them, on catalogues that change."""

import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.errors import InvalidInput
from palate.kernels.bits import rows_if_few
from palate.lists.conditions import read_condition
from palate.lists.shelves import Shelved, Shelves

NAMES = {"price", "brand", "tags", "in_stock", "unit price", "added_at"}
WORDS = st.sampled_from(["a", "A", "ab", "b", "it's", "%", "[a]", "x' OR 1=1 --"])
NUMBERS = st.sampled_from([-1, 0, 1, 2.5, 50])
ITEMS = st.fixed_dictionaries(
    {},
    optional={"Price": NUMBERS, "brand": WORDS, "tags": st.lists(WORDS), "in_stock": st.booleans()},
)
TEXTS = WORDS.map(lambda word: "'" + word.replace("'", "''") + "'")
ORDERS = st.sampled_from(["=", "!=", "<>", "<", "<=", ">", ">="])


def plain(text):
    """Ours, and SQLite's, where a test of a missing value is false and not unknown."""
    return text, f"coalesce({text}, 0)"


def holds(text):
    return f"tags = {text}", f"EXISTS (SELECT 1 FROM tags WHERE item = row AND tag = {text})"


TESTS = st.one_of(
    st.builds("price {} {}".format, ORDERS, NUMBERS),
    st.builds("{} {} PRICE".format, NUMBERS, ORDERS),
    st.builds("brand {} {}".format, ORDERS, TEXTS),
    st.builds("brand {} ({}, {})".format, st.sampled_from(["IN", "not in"]), TEXTS, TEXTS),
    st.builds("price {} ({}, {})".format, st.sampled_from(["IN", "not in"]), NUMBERS, NUMBERS),
    st.builds("price {} BETWEEN {} AND {}".format, st.sampled_from(["", "NOT"]), NUMBERS, NUMBERS),
    st.sampled_from(["brand LIKE 'a%'", "brand NOT LIKE '_'", "brand LIKE '[a]'", "in_stock"]),
    st.sampled_from(["brand IS NULL", "price is not null", "in_stock = false"]),
).map(plain) | TEXTS.map(holds)
CONDITIONS = st.recursive(
    TESTS,
    lambda inner: st.builds(
        lambda form, a, b: tuple(map(form.format, a, b)),
        st.sampled_from(["{} AND {}", "{} or {}", "NOT {}", "({})", "NOT ({} OR {})"]),
        inner,
        inner,
    ),
    max_leaves=6,
)


def by_sqlite(items, condition):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE items (row, price, brand COLLATE NOCASE, in_stock)")
    db.execute("CREATE TABLE tags (item, tag COLLATE NOCASE)")
    for row, own in items.items():
        db.execute(
            "INSERT INTO items VALUES (?,?,?,?)",
            [row, *map(own.get, ["Price", "brand", "in_stock"])],
        )
        db.executemany("INSERT INTO tags VALUES (?,?)", [(row, tag) for tag in own.get("tags", [])])
    return sorted(row for (row,) in db.execute(f"SELECT row FROM items WHERE {condition}"))


def passing(shelves, text):
    return rows_if_few(shelves.visible([read_condition("filter", text, NAMES)]), 1000).tolist()


@given(st.lists(st.dictionaries(st.integers(0, 300), ITEMS), max_size=4), CONDITIONS)
def test_a_condition_means_what_it_does_in_sql_as_items_change(changes, condition):
    shelves, items = Shelves(), {}
    for change in changes:
        shelves.place({row: Shelved(True, own) for row, own in change.items()})
        items |= change
        assert passing(shelves, condition[0]) == by_sqlite(items, condition[1])


def test_values_as_files_give_them():
    shelves = Shelves()
    given = [{"Unit Price": 38, "in_stock": "Yes"}, {"unit price": "38", "added_at": 1.7e9}, {}]
    shelves.place({row: Shelved(True, own) for row, own in enumerate(given)})
    assert passing(shelves, """"unit price" = '38'""") == [0, 1]
    assert passing(shelves, '"unit price" = 38') == passing(shelves, "in_stock") == [0]
    assert passing(shelves, "added_at > '2023-01-31'") == [1]


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("price < AND brand", 9, "cannot be read"),
        ("price <", 8, "too soon"),
        ("brand = 'a", 9, "cannot be read"),
        ("in_stock; DROP TABLE items", 9, "cannot be read"),
        ("in_stock AND colour = 'red'", 14, "'colour'"),
        ("added_at > 'lately'", 12, "a date"),
        ("(" * 3000 + "in_stock" + ")" * 3000, 2968, "32 deep"),
        ("NOT " * 1500 + "in_stock", 5869, "32 deep"),
        (" OR ".join(["tags"] * 101), 801, "100 tests"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_shown_at_its_place(text, position, cause):
    with pytest.raises(InvalidInput, match=cause) as refused:
        read_condition("filter", text, NAMES)
    assert refused.value.details[0]["position"] == position
    assert "▶" + text[position - 1 :][:30] in str(refused.value)
