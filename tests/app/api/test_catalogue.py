import time

from sqlalchemy import select

from palate.store.tables import metadata
from tests.support import fill, listed


def pages(api, path, name, **query):
    found, cursor = [], {}
    while True:
        page = api.get(path, params={"limit": 7, **query, **cursor}).json()
        found += page[name]
        if page["next_cursor"] is None:
            return found
        cursor = {"cursor": page["next_cursor"]}


def test_ids_are_text(api):
    body = [{"user": 42, "item": item, "rating": 3} for item in ("007", "7", 7)]
    assert api.post("/ratings", json=body).json() == {"stored": 3, "ignored": 0}
    assert [r["item"] for r in api.get("/users/42/ratings").json()["ratings"]] == ["007", "7"]


def test_the_later_timestamp_wins_however_it_is_written(api):
    def post(rating, **when):
        counts = api.post(
            "/ratings", json={"user": "u", "item": "i", "rating": rating, **when}
        ).json()
        [stored] = api.get("/users/u/ratings").json()["ratings"]
        return counts["ignored"], stored["rating"], stored["timestamp"]

    assert post(1, timestamp=1_700_000_000) == (0, 1, 1_700_000_000)
    assert post(2, timestamp="2020-01-01") == (1, 1, 1_700_000_000)
    assert post(3, timestamp=1_700_000_000_000) == (0, 3, 1_700_000_000)
    assert post(4, timestamp="2023-11-15T00:13:21+02:00") == (0, 4, 1_700_000_001)
    assert abs(post(5)[2] - time.time()) < 60


def test_pages_cover_everything_once(api, db):
    fill(db)
    assert [user["id"] for user in pages(api, "/users", "users")] == [f"u{n}" for n in range(200)]
    assert len({r["item"] for r in pages(api, "/users/u3/ratings", "ratings")}) == 25
    assert len(pages(api, "/items", "items")) == 80
    assert len(pages(api, "/items", "items", q="fILM 1")) == 11


def test_search_takes_text_literally(api):
    for item, title in {"a": "100% Wolf", "b": "1000 Wolves", "c": "Émile_1/2"}.items():
        api.put(f"/items/{item}", json={"title": title})
    for query, found in {"0%": ["a"], "_": ["c"], "émile": ["c"], "1/2": ["c"], "b": ["b"]}.items():
        assert [item["id"] for item in pages(api, "/items", "items", q=query)] == found


def test_put_replaces_attributes_and_changes_only_named_item_fields(api):
    api.put("/users/u", json={"attributes": {"age": 31, "vip": True}})
    user = api.put("/users/u", json={"attributes": {"city": "Oslo"}}).json()
    assert user == api.get("/users/u").json() == {"id": "u", "attributes": {"city": "Oslo"}}
    api.put("/items/i", json={"title": "T", "genres": ["A", "B", "A"]})
    item = api.put("/items/i", json={"hidden": True}).json()
    assert item == {"id": "i", "title": "T", "genres": ["A", "B"], "hidden": True} | {
        "description": None,
        "added_at": None,
        "attributes": {},
    }
    assert api.put("/items/i", json=item).json() == api.get("/items/i").json() == item


def test_a_deleted_user_leaves_no_trace(api, db, settings):
    api.put("/users/secret-name", json={"attributes": {"email": "secret-mail"}})
    api.post("/ratings", json={"user": "secret-name", "item": "i", "rating": 4})
    assert api.delete("/users/secret-name").status_code == 204
    assert api.get("/users/secret-name").status_code == 404
    assert api.delete("/users/secret-name").status_code == 404
    assert api.get("/admin/stats").json()["ratings"] == 0
    with db.read() as connection:
        rows = [connection.execute(select(table)).all() for table in metadata.tables.values()]
    assert "secret" not in str(rows)
    assert not any(b"secret" in file.read_bytes() for file in settings.home.glob("palate.db*"))


def test_a_deleted_item_takes_its_ratings_and_can_return(live):
    item = live.get("/users/u0/ratings").json()["ratings"][0]["item"]
    live.get("/users/u0/top")
    live.delete(f"/items/{item}")
    assert live.get(f"/items/{item}").status_code == 404
    assert live.get(f"/items/{item}/similar").status_code == 404
    assert len(live.get("/users/u0/ratings").json()["ratings"]) == 24
    live.put(f"/items/{item}", json={"title": "Again"})
    assert listed(live.get("/users/u0/top?n=1000")).count(item) == 1


def test_settings_and_stats(api):
    assumed = {"scale": {"min": 1, "max": 5}, "scale_is_set": False, "liked_above": 3.5, "goal": []}
    assert api.get("/admin/settings").json() == assumed
    changed = api.put("/admin/settings", json={"scale": {"min": 0, "max": 10}}).json()
    assert changed["liked_above"] == 6.25
    api.post(
        "/ratings", json=[{"user": n, "item": 1, "rating": r} for n, r in enumerate([0, 9, 9])]
    )
    stats = api.get("/admin/stats").json()
    assert (stats["ratings"], stats["users"], stats["items"]) == (3, 3, 1)
    assert stats["histogram"] == [{"rating": 0, "count": 1}, {"rating": 9, "count": 2}]
    assert api.put("/admin/settings", json={"scale": {"min": 1, "max": 5}}).status_code == 409
