"""Attributes, rules, scenarios and merging, as a site uses them."""

import csv

import pytest

from palate import ApiError, Client
from tests.support import listed, only_on, run_palate


def client(api, key="admin-key"):
    return Client(str(api.base_url), key)


def ids(answer):
    return [entry.item for entry in answer.items]


def test_attributes_merge_by_name_and_a_batch_is_all_or_nothing(api):
    palate = client(api, "api-key")
    palate.put_item("a", "Mug", attributes={"Price": 5, "tags": ["x"], "sale": True})
    palate.put_items(
        [
            {
                "id": "a",
                "description": "Blue",
                "added_at": "2024-01-31",
                "attributes": {"price": 6},
            },
            {"item": "a", "attributes": {"SALE": None}},
        ]
    )
    stored = api.get("/items/a").json()
    assert stored["attributes"] == {"price": 6, "tags": ["x"]}
    assert (stored["title"], stored["description"], stored["added_at"]) == (
        "Mug",
        "Blue",
        1706659200,
    )
    assert api.put("/items/a", json=stored).json() == stored
    crowded = {"id": "a", "attributes": {f"n{n}": 1 for n in range(200)}}
    with pytest.raises(ApiError, match="more than 200 attributes"):
        palate.put_items([{"id": "b"}, crowded])
    many = [{"id": n, "attributes": {f"{n}.{k}": 1 for k in range(200)}} for n in range(5)]
    with pytest.raises(ApiError, match="1,000 names"):
        palate.put_items(many)
    assert [item.id for item in palate.items()] == ["a"]
    assert palate.put_users([{"id": "u", "attributes": {"likes": ["tea"]}}]).stored == 1
    assert palate.get_user("u").attributes == {"likes": ["tea"]}


def test_changes_and_scenarios_show_in_the_next_answer_of_another_worker(live, serve_here):
    other, palate = serve_here(), client(live)
    assert other.get("/top?filter=price<5").json()["errors"][0]["position"] == 1
    palate.put_items(
        {"id": f"i{n}", "attributes": {"price": n, "brand": "ab"[n % 2]}} for n in range(80)
    )
    assert sorted(listed(other.get("/top?filter=price<3"))) == ["i0", "i1", "i2"]
    palate.put_item("i1", attributes={"price": None})
    palate.put_item("new", attributes={"price": 0})
    assert sorted(listed(other.get("/top?filter=price<3"))) == ["i0", "i2", "new"]
    assert listed(other.get("/top?rank_by=newest&n=1")) == ["new"]
    assert "new" in listed(other.get("/users/u1/top?explore=0.1"))
    palate.put_item("i7", added_at=4e9)
    assert listed(other.get("/top?rank_by=newest&n=2")) == ["i7", "new"]

    palate.put_scenario("cheap", n=3, filter="price < 9", rank_by="trending")
    assert len(listed(other.get("/top?scenario=cheap"))) == 3
    assert len(listed(other.get("/top?scenario=cheap&" + "exclude=x&" * 120))) == 3
    assert len(listed(other.get("/top?scenario=cheap&n=10"))) == 9
    assert len(listed(other.post("/top?max_per=brand:1", json={"scenario": "cheap", "n": 9}))) == 3
    assert listed(other.get("/items/i0/similar?scenario=cheap&filter=price>7")) == ["i8"]
    saved = live.get("/admin/scenarios/cheap").json()
    assert live.put("/admin/scenarios/cheap", json=saved).json() == saved
    for bad in ({"filter": "prize < 9"}, {"boost": "brand = 'a'"}, {"max_per": "brand"}, {"m": 1}):
        assert live.put("/admin/scenarios/cheap", json=bad).status_code == 422
    palate.delete_scenario("cheap")
    assert "no scenario 'cheap'" in other.get("/top?scenario=cheap").json()["detail"]


@only_on("sqlite")
def test_rows_for_a_stored_user(live, settings, tmp_path):
    palate = client(live)
    rated = {rating.item for rating in palate.ratings("u1")}
    unrated = [f"i{n}" for n in range(80) if f"i{n}" not in rated]
    for kind in ("alike", "together"):
        assert rated & set(ids(palate.similar("i1", kind=kind)))
        assert not rated & set(ids(palate.similar("i1", kind=kind, user="u1")))
    assert ids(palate.top("u1", candidates=[*unrated[:9], *rated])) == [
        item for item in ids(palate.top("u1", 80)) if item in unrated[:9]
    ]
    cart = [{"item": (first := ids(palate.top("u1"))[0]), "type": "cart"}]
    assert not {first, *rated} & set(ids(palate.top_for_visitor(events=cart, user="u1")))
    palate.track("u1", unrated[0], "buy")
    palate.track("u1", unrated[1], "view")
    assert ids(palate.top("u1", seen_as="Buy")) == unrated[:1]

    run_palate(settings, "recommend", tmp_path / "all.csv", "--n", 3, "--filter", "genre = 'drama'")
    rows = list(csv.DictReader((tmp_path / "all.csv").open()))
    assert len(rows) == 3 * 200
    assert [row["item"] for row in rows[3:6]] == ids(palate.top("u1", 3, genre="Drama"))


def test_a_visitor_is_merged_into_an_account(api):
    palate = client(api, "api-key")
    for user, stars, times in [("guest", 5, (1e9, 3e8, 1e9)), ("member", 2, (5e8, 5e8))]:
        for item, at in zip("abc", times, strict=False):
            palate.rate(user, item, stars, at)
        palate.track(user, "a", "view", 1e9)
        palate.put_user(user, {"name": user, user: True})
    palate.track("guest", "d", "dismiss")
    assert palate.merge("member", "guest").model_dump() == {"ratings": 2, "events": 1}
    assert {r.item: r.rating for r in palate.ratings("member")} == {"a": 5, "b": 2, "c": 5}
    assert [event.type for event in palate.events("member")] == ["dismiss", "view"]
    assert palate.get_user("member").attributes == {"name": "member", "guest": True, "member": True}
    assert api.get("/users/guest").status_code == 404
    assert palate.merge("member", "guest").model_dump() == {"ratings": 0, "events": 0}
    assert api.post("/users/member/merge", json={"from": "member"}).status_code == 422


@only_on("sqlite")
def test_lists_for_many_users_come_from_several_processes_in_order(live, settings, tmp_path):
    users = [f"u{n}" for n in range(8_000)]
    client(live).put_users({"id": user} for user in users[200:])
    settings.threads = 2
    run_palate(settings, "recommend", tmp_path / "all.csv", "--n", 1)
    assert [row["user"] for row in csv.DictReader((tmp_path / "all.csv").open())] == users
    assert client(live).list_report().total.lists == len(users)
