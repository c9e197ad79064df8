from urllib.parse import quote

from palate.store import tables
from palate.store.state import mark_catalogue_changed
from palate_app.api.routes import recommendations
from palate_app.api.routing import JsonAnswer
from tests.support import eventually, genre_of, listed, only_on, trained

HORROR = ["i2", "i6", "i10", "i14"]


def rate(api, user, items, rating):
    body = [{"user": user, "item": item, "rating": rating} for item in items]
    assert api.post("/ratings", json=body).json() == {"stored": len(items), "ignored": 0}


def every_list(api, **options):
    """The same filters on each of the three list routes."""
    return [
        listed(api.get("/users/stranger/top", params=options)),
        listed(api.post("/top", json=options)),
        listed(api.get("/items/i0/similar", params=options)),
    ]


def test_without_a_model_the_answer_says_how_to_train(api):
    for response in (
        api.get("/predict?user=1&item=1"),
        api.get("/users/1/top"),
        api.post("/top", json={}),
    ):
        assert response.status_code == 503
        assert "POST /admin/train" in response.json()["detail"]
    assert api.get("/readyz").json()["model_version"] is None


def test_predictions_follow_taste_and_keep_their_order(live):
    pairs = [{"user": f"u{user}", "item": f"i{item}"} for item in range(8) for user in range(4)]
    pairs += [{"user": "nobody", "item": "i1"}, {"user": "u1", "item": "nothing"}]
    answers = live.post("/predict", json={"pairs": pairs}).json()["predictions"]
    assert answers == [live.get("/predict", params=pair).json() for pair in pairs]
    assert [{"user": a["user"], "item": a["item"]} for a in answers] == pairs
    assert [answer["basis"] for answer in answers[-2:]] == ["popularity", "ratings"]
    for first in range(0, 32, 4):
        by_user = answers[first : first + 4]
        for measure in ("rating", "like_probability"):
            assert max(range(4), key=lambda user: by_user[user][measure]) == first // 4 % 4


def test_a_new_user_is_personal_from_the_next_request(live):
    assert live.get("/users/new/top").json()["basis"] == "popularity"
    live.put("/users/new", json={"attributes": {"club": "drama"}})
    response = live.get("/users/new/top?n=5")
    assert response.json()["basis"] == "attributes"
    assert {genre_of(item) for item in listed(response)} == {"Drama"}

    live.put("/users/new", json={"attributes": {}})
    rate(live, "new", HORROR, 5)
    response = live.get("/users/new/top?n=5")
    assert response.json()["basis"] == "ratings"
    assert {genre_of(item) for item in listed(response)} == {"Horror"}
    assert not set(HORROR) & set(listed(live.get("/users/new/top?n=1000")))

    rate(live, "new", HORROR, 1)
    assert "Horror" not in {genre_of(item) for item in listed(live.get("/users/new/top"))}
    live.delete("/users/new")
    assert live.get("/users/new/top").json()["basis"] == "popularity"


def test_a_visitor_gets_the_list_of_a_stored_user_with_the_same_ratings(live):
    rate(live, "stored", HORROR, 4)
    visitor = {"ratings": [{"item": item, "rating": 4} for item in [*HORROR, "unknown"]]}
    for rank_by in ("relevance", "rating"):
        stored = live.get("/users/stored/top", params={"rank_by": rank_by, "explain": True}).json()
        given = live.post(f"/top?rank_by={rank_by}", json=visitor | {"explain": True}).json()
        assert given["items"] == stored["items"]
    candidates = ["i1", "i18", "i2", "unknown"]
    assert listed(live.post("/top", json=visitor | {"candidates": candidates})) == ["i18", "i1"]
    assert listed(live.post("/top", json={"candidates": []})) == []
    assert live.post("/top", json={"ratings": [{"item": "i1", "rating": 9}]}).status_code == 422


def test_reasons_are_the_ratings_that_moved_each_item(live):
    liked = {"Horror": ["i2", "i6"], "Comedy": ["i0", "i4"]}
    rate(live, "both", [*liked["Horror"], *liked["Comedy"]], 5)
    for genre, own in liked.items():
        for entry in live.get(f"/users/both/top?n=3&explain=true&genre={genre}").json()["items"]:
            assert {reason["item"] for reason in entry["because"][:2]} == set(own)
            assert entry["because"][0]["title"].startswith("Film")


def test_filters_offsets_and_hiding_hold_on_every_list(live):
    whole = every_list(live, n=1000)
    assert [len(each) for each in whole] == [80, 80, 79]
    assert every_list(live, n=7, offset=5) == [each[5:12] for each in whole]
    wanted = [[item for item in each if genre_of(item) in ("Drama", "Horror")] for each in whole]
    assert every_list(live, n=30, genre=["drama", "Horror"]) == [each[:30] for each in wanted]
    assert every_list(live, genre=["Western"]) == [[], [], []]
    assert {genre_of(item) for item in whole[2][:10]} == {"Comedy"}

    hidden, deleted, excluded, moved = [item for item in whole[0] if item != "i0"][:4]
    live.put(f"/items/{hidden}", json={"hidden": True})
    live.delete(f"/items/{deleted}")
    rest = [[item for item in each if item not in (hidden, deleted, excluded)] for each in whole]
    assert every_list(live, n=1000, exclude=[excluded, "unknown"]) == rest
    live.put(f"/items/{moved}", json={"title": "Renamed", "genres": ["Western"]})
    assert every_list(live, genre=["Western"]) == [[moved]] * 3
    assert live.get("/users/x/top?genre=Western").json()["items"][0]["title"] == "Renamed"


def test_catalogue_changes_survive_a_rollback(live, trainer):
    live.put("/items/i1", json={"hidden": True})
    live.delete("/items/i2")
    live.put("/items/late", json={"genres": ["Drama"]})
    assert trained(live) == 2
    assert live.post("/admin/models/1/activate").json()["pinned"]
    assert live.get("/users/x/top").json()["model_version"] == 1
    for each in every_list(live, n=1000):
        assert "late" in each
        assert not {"i1", "i2"} & set(each)


def test_a_new_item_starts_from_its_genre_and_earns_its_place(live):
    live.put("/items/new", json={"title": "New", "genres": ["Horror"]})

    def predicted(user):
        return live.get("/predict", params={"user": user, "item": "new"}).json()["rating"]

    assert predicted("u2") > predicted("u1") + 0.5
    assert {genre_of(item) for item in listed(live.get("/items/new/similar?n=5"))} == {"Horror"}
    before = predicted("u2")
    fans = [f"u{n}" for n in range(6, 200, 4)]
    live.post("/ratings", json=[{"user": fan, "item": "new", "rating": 5} for fan in fans])
    eventually(lambda: predicted("u2") > before + 0.2, 10)
    assert "new" in listed(live.get("/users/u2/top?n=3"))


def test_one_lucky_five_does_not_lead(live, trainer):
    rate(live, "u2", ["lucky"], 5)
    for model in ("mf", "baseline"):
        trained(live, model=model, params={})
        entries = live.get("/users/stranger/top?rank_by=rating&n=20").json()["items"]
        assert "lucky" not in [entry["item"] for entry in entries]
        assert [e["rating"] for e in entries] == sorted(
            (e["rating"] for e in entries), reverse=True
        )


def test_every_accepted_id_works_on_every_route(live, db):
    with db.write() as write:  # These two can no longer be created, but may be stored already.
        for key, name in enumerate(["a/top", "a/ratings/b"], 1000):
            write.bulk_insert(tables.users, [(key, name, None, write.revision)])
            item = {"key": key, "id": name, "hidden": False, "revision": write.revision}
            write.connection.execute(tables.items.insert().values(item))
        mark_catalogue_changed(write)
    for name in ["a/top", "a/ratings/b", "007", "é ü?#&+%2F", "...", " ", "🎬" * 256, "'; DROP--"]:
        path = quote(name, safe="")
        rate(live, name, [name, "i2"], 5)
        assert live.get(f"/users/{path}").json()["id"] == name
        assert live.put(f"/items/{path}", json={"title": "T"}).json()["id"] == name
        assert live.get(f"/users/{path}/top").json()["user"] == name
        assert live.get(f"/items/{path}/similar").json()["item"] == name
        answer = live.get("/predict", params={"user": name, "item": name}).json()
        assert (answer["user"], answer["item"], answer["basis"]) == (name, name, "ratings")
        assert live.delete(f"/users/{path}/ratings/{path}").status_code == 204
        assert [r["item"] for r in live.get(f"/users/{path}/ratings").json()["ratings"]] == ["i2"]


@only_on("sqlite")
def test_the_short_cut_and_fastapi_give_the_same_answers(live):
    # A query this long is left to FastAPI.
    for path, padding in [
        (
            "/users/u1/top?n=3&offset=1&genre=Drama&genre=Comedy&explain=1&rank_by=rating",
            "&exclude=x",
        ),
        ("/items/i1/similar?n=5&n=3&exclude=i5", "&exclude=x"),
        ("/predict?item=i3&user=u1", "&user=u1"),
    ]:
        short, long = (
            live.get(each).json() | {"list_id": None} for each in (path, path + padding * 200)
        )
        assert short == long
        assert live.get(path).is_success


def test_the_liked_threshold_takes_effect_at_once(live):
    before = live.get("/predict?user=u1&item=i2").json()["like_probability"]
    live.put("/admin/settings", json={"liked_above": 2})
    assert live.get("/predict?user=u1&item=i2").json()["like_probability"] > before + 0.1


@only_on("sqlite")
def test_the_short_cut_calls_the_routes_own_handlers(api, monkeypatch):
    async def handler(*_arguments):
        return JsonAnswer("handled")

    for name, path in [
        ("top", "/users/u/top"),
        ("similar", "/items/i/similar"),
        ("predict", "/predict?user=u&item=i"),
    ]:
        monkeypatch.setattr(recommendations, name, handler)
        assert api.get(path).json() == "handled"


def test_an_option_in_the_query_wins_even_at_its_default(live):
    body = {"n": 3, "rank_by": "rating", "explain": True}
    answer = live.post("/top?n=10&rank_by=relevance&explain=false", json=body)
    assert answer.json()["items"] == live.post("/top", json={}).json()["items"]
