"""Items that training saw no ratings of, or only those of accounts without a history."""

from tests.support import eventually, fill, listed, store_requests, trained

HORROR_FAN = "u2"


def estimate(api, item):
    return api.get("/predict", params={"user": HORROR_FAN, "item": item}).json()["rating"]


def test_a_genre_counts_in_any_letter_case(live):
    for item, genres in enumerate([["Horror"], ["horror"], ["HORROR", "Horror"], []]):
        live.put(f"/items/new{item}", json={"genres": genres})
    *spellings, without = (estimate(live, f"new{item}") for item in range(4))
    assert len(set(spellings)) == 1
    assert spellings[0] > without + 0.5


def test_an_unrated_item_follows_its_genres_on_every_worker(api, db, trainer, serve_here):
    fill(db)
    api.put("/items/waiting", json={"genres": ["Comedy"]})
    trained(api)
    as_trained = estimate(api, "waiting")
    api.put("/items/waiting", json={"title": "Another title"})
    assert estimate(api, "waiting") == as_trained
    api.put("/items/waiting", json={"genres": ["Horror"]})
    assert estimate(serve_here(), "waiting") == estimate(api, "waiting") > as_trained + 0.5
    api.put("/items/waiting", json={"genres": ["comedy"]})
    assert estimate(api, "waiting") == as_trained


def test_fresh_accounts_cannot_carry_an_item_into_lists(live, db, trainer):
    def reach(item):
        return sum(
            item in listed(live.get(f"/users/u{n}/top?rank_by=rating")) for n in range(100, 140)
        )

    rows = [(f"fresh{n}", item, 5, None) for n in range(20) for item in ("pushed", "i1")]
    store_requests(db, [rows + [(f"u{n}", "loved", 5, None) for n in range(20)]])
    eventually(lambda: reach("loved") > 20)
    assert reach("pushed") == 0
    trained(live)
    assert reach("pushed") == 0 < reach("loved")
