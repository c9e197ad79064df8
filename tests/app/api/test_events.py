"""Events through every door, and the lists that are made from them."""

import json
import time

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from palate import Client
from palate.activity import LATEST_EVENTS
from palate.store.profiles import ProfileReader
from palate.store.users import delete_user
from palate_trainer.jobs.worker import Worker
from tests.support import (
    DAY,
    eventually,
    finished,
    listed,
    only_on,
    run_palate,
    shop_events,
    store_requests,
)

LATER = 1.6e9 + 201 * DAY


def track(api, user, item, kind="view", **more):
    return api.post("/events", json={"user": user, "item": item, "type": kind, **more}).json()


def exported(api):
    return [
        json.loads(line)
        for line in api.get("/admin/export?kind=events&format=jsonl").text.splitlines()
    ]


@pytest.fixture
def shop(api, db, settings):
    store_requests(db, [shop_events()])
    job = api.post("/admin/train", json={"evaluate": False}).json()["id"]
    Worker(db, settings).run_next()
    assert finished(api, job)["model_version"] == 1
    return api


@hypothesis_settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.lists(
            st.tuples(
                st.sampled_from("xy"),
                st.sampled_from(["view", "View", "buy"]),
                st.sampled_from([None, 5.0, 1.7e9 + 0.123456]),
            )
        )
    )
)
def test_an_event_is_stored_once_however_it_is_batched(db, requests):
    seen, expected = set(), []
    for rows in requests:
        before = len(seen)
        seen |= {(item, kind.lower(), at) for item, kind, at in rows}
        expected.append(len(seen) - before)
    assert (
        store_requests(db, [[("u", *row, None, None) for row in rows] for rows in requests])
        == expected
    )
    if seen:
        delete_user(db, "u")


def test_events_are_paged_filtered_and_erased(api):
    with Client(str(api.base_url), "admin-key") as palate:
        many = [
            {"user": "u", "item": n % 3, "type": "view", "timestamp": 1e9 + n // 3}
            for n in range(2400)
        ]
        assert palate.track_many(many).stored == palate.track_many(many).ignored == 2400
        palate.track("u", 1, "Buy", value=9.5)
        palate.track("other", 2, "buy")
        newest, *rest = palate.events("u")
        assert (newest.type, newest.value, len({(e.item, e.timestamp) for e in rest})) == (
            "Buy",
            9.5,
            2400,
        )
        assert len(list(palate.events("u", "VIEW", 1))) == 800
        assert api.delete("/users/u/events?typ=view").status_code == 422
        palate.delete_events("u", "unknown")
        palate.delete_events("u", "view", 1)
        assert palate.stats().event_types == {"view": 1600, "Buy": 2}
        palate.delete_item(2)
        assert palate.stats().event_types == {"view": 800, "Buy": 1}
        palate.delete_user("u")
        assert (palate.stats().events, palate.stats().ratings) == (0, 0)


def test_bad_events_are_refused_whole(api):
    good = {"user": "u", "item": "i", "type": "view"}
    for bad in ({"type": ""}, {"type": "x" * 65}, {"type": 3}, {"value": "9"}, {"rating": 5}):
        assert api.post("/events", json=[good, good | bad]).status_code == 422
    assert (
        "200 types"
        in api.post("/events", json=[good | {"type": f"t{n}"} for n in range(201)]).json()["detail"]
    )
    assert exported(api) == []


def test_files_of_events_come_in_and_go_out_unchanged(api, settings, tmp_path):
    def upload(text, query=""):
        return api.post(f"/admin/import?kind=events{query}", content=text).json()

    assert (
        upload("VisitorId;Event;ItemId;Time;Amount\n1;cart;a;2024-01-31;1.002,5\n1;view;a;;\n")[
            "stored"
        ]
        == 2
    )
    assert upload("SessionId\tItemId\n2\tb\n2\tb\n", "&type=click")["ignored"] == 1
    assert "looks like a time" in upload("1,a,1700000000\n")["detail"]
    assert "type=NAME" in upload("user,item,what\n1,a,buy\n")["detail"]
    assert "on one line" in upload('user,item,type\n1,a,"b\nuy"\n')["detail"]
    rows = exported(api)
    assert [tuple(row.values()) for row in rows] == [
        ("1", "a", "view", None, None),
        ("1", "a", "cart", 1706659200, 1002.5),
        ("2", "b", "click", None, None),
    ]
    run_palate(settings, "export", tmp_path / "e.parquet", "--kind", "events")
    api.delete("/users/1")
    report = run_palate(settings, "import", tmp_path / "e.parquet", "--kind", "events").stdout
    assert "2 events stored, 1 ignored as already stored" in report
    assert sorted(map(str, exported(api))) == sorted(map(str, rows))


def test_a_history_is_read_up_to_a_bound_and_its_dismissals_whole(db):
    views = [("u", "i", "view", 1e9 + n, None, None) for n in range(3 * LATEST_EVENTS)]
    store_requests(db, [[("u", "no", "dismiss", 5.0, None, None), *views]])
    [row] = ProfileReader(db).read({"u": 0})[1].values()
    assert (row.events.count(",") + 1, row.dismissed) == (3 * LATEST_EVENTS, "1")


def test_lists_follow_what_people_do_next(shop):
    def top(**options):
        return listed(shop.get("/users/u7/top", params=options))

    answer = shop.get("/users/u7/top?explain=true").json()
    first = answer["items"][0]
    assert (answer["basis"], first["item"], first["rating"], first["like_probability"]) == (
        "events",
        "i7",
        None,
        None,
    )
    assert "again" in first["why"]
    assert "i7" not in top(seen="exclude")
    own = {event["item"] for event in shop.get("/users/u7/events").json()["events"]}
    assert set(top(seen="only", n=100)) == own

    track(shop, "u7", "i7", "buy", timestamp=LATER)
    track(shop, "u7", "i70", timestamp=LATER + 60)
    [following] = shop.get(
        "/users/u7/top", params={"at": LATER + 90, "n": 1, "explain": True}
    ).json()["items"]
    reason = following["because"][0]
    assert (following["item"], reason["item"], reason["type"], reason["rating"]) == (
        "i71",
        "i70",
        "view",
        None,
    )
    assert not {"i7", "i70"} & set(top(at=LATER + 90, n=200))
    assert top(at=LATER + 7 * DAY)[0] == "i7"
    cart = [
        {"item": "i3", "type": "buy", "timestamp": 5},
        {"item": "i50", "type": "view", "timestamp": 65},
    ]
    assert listed(shop.post("/top", json={"events": cart, "at": 99}))[0] == "i51"

    track(shop, "u7", "i7", "dismiss")
    assert all("i7" not in top(seen=seen, n=200) for seen in ("auto", "include", "only"))
    whole = top(n=200)
    assert len(set(whole)) >= 115
    assert [item for offset in range(0, 120, 30) for item in top(n=30, offset=offset)] == whole
    for path in ("/predict?user=u7&item=i1", "/users/u7/top?rank_by=rating"):
        assert "no ratings" in (refusal := shop.get(path)).json()["detail"]
        assert refusal.status_code == 409


def test_trends_are_live_on_every_worker_and_hard_to_push(shop, serve_here, db):
    other = serve_here()

    def trending(user):
        return listed(other.get(f"/users/{user}/top?rank_by=trending&seen=include&n=3"))

    def send(users, item, at):
        store_requests(
            db, [[(user, item, "view", at + n, None, None) for n, user in enumerate(users)]]
        )

    before, now = trending("stranger"), time.time() - 1000
    send(["u1"] * 500, "pushed", now)
    send([f"u{n}" for n in range(300)], "history", 1e9)
    assert trending("stranger") == before
    send([f"fresh{n}" for n in range(60)], "crowded", now)
    assert trending("stranger")[0] == "crowded"
    assert "crowded" not in trending("u9") + listed(other.get("/users/u9/top"))
    send([f"u{n}" for n in range(100, 180)], "loved", now)
    assert trending("stranger")[0] == trending("u9")[0] == "loved"
    assert listed(serve_here().get("/users/u9/top?rank_by=trending"))[0] == "loved"


@only_on("sqlite")
def test_a_new_item_takes_after_its_fans(shop, db):
    fans = [f"u{n}" for n in range(7, 500, 20)]
    store_requests(db, [[(fan, "sequel", "buy", time.time(), None, None) for fan in fans]])
    eventually(lambda: "i7" in listed(shop.get("/items/sequel/similar?n=2")), 10)


def test_events_change_no_predicted_rating(live):
    before = live.get("/predict?user=u1&item=i1").json()
    first = listed(live.get("/users/u1/top"))[0]
    for item, kind in [(first, "dismiss"), ("i1", "view"), ("i1", "dismiss")]:
        track(live, "u1", item, kind)
    assert live.get("/predict?user=u1&item=i1").json() == before
    assert first not in listed(live.get("/users/u1/top"))
