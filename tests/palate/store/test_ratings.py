import asyncio
from functools import partial
from itertools import count

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from palate.errors import Conflict, InvalidInput, NotFound
from palate.scale import Scale
from palate.store import ratings, state, users
from palate_app.api.batcher import Batcher
from tests.support import store_requests

ROW = st.tuples(
    st.sampled_from(["a", "7", "007"]),
    st.sampled_from(["x", "y/z"]),
    st.sampled_from([1.0, 2.5, 5.0]),
    st.sampled_from([None, -5.0, 0.0, 10.0, 10.5]),
)
examples = count()


@given(commits=st.lists(st.lists(st.lists(ROW, max_size=4), max_size=3), max_size=3))
@hypothesis_settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_grouped_requests_equal_applying_each_row_in_turn(db, commits):
    prefix = f"{next(examples)}:"
    expected = {}

    def apply(user, item, rating, at):
        before = expected.get((user, item), (0, None))[1]
        if before is not None and (at is None or before > at):
            return False
        expected[user, item] = (rating, at)
        return True

    for requests in commits:
        requests = [[(prefix + user, *rest) for user, *rest in rows] for rows in requests]
        counts = [sum(apply(*row) for row in rows) for rows in requests]
        assert store_requests(db, requests) == counts
    assert expected == {
        (user, row.item): (row.rating, row.timestamp)
        for user in {user for user, _ in expected}
        for row in ratings.list_ratings(db, user, None, 10).ratings
    }


def test_a_refused_request_stores_nothing_and_spares_its_neighbours(db):
    bad = [("b", "x", 3.0, 1.0), ("b", "y", 9.0, 1.0)]

    async def in_one_batch(*requests):
        writes = Batcher(partial(store_requests, db), 10, 100)
        return await asyncio.gather(*map(writes.submit, requests), return_exceptions=True)

    first, refused, last = asyncio.run(in_one_batch([("a", "x", 4, 1)], bad, [("c", "x", 2, 1)]))
    assert (first, last) == (1, 1)
    assert isinstance(refused, InvalidInput)
    assert "1.rating: 9 is outside the scale 1 to 5" in str(refused)
    with pytest.raises(NotFound):
        users.get_user(db, "b")


def test_a_request_that_stores_nothing_leaves_the_data_unchanged(db):
    store_requests(db, [[("a", "x", 4, 20)]])
    before = state.get_state(db)
    assert store_requests(db, [[("a", "x", 1, 10)]]) == [0]
    assert state.get_state(db) == before


def test_the_scale_cannot_shrink_past_stored_ratings(db):
    store_requests(db, [[("a", "x", 5, 1)]])
    with pytest.raises(Conflict, match="from 5 to 5"):
        state.change_scale(db, Scale(0, 2), None)
    state.change_scale(db, Scale(0, 10), 7)
    assert state.get_state(db).scale == Scale(0, 10, 7)


def test_a_large_batch_follows_the_same_rule(db):
    rows = [(f"u{n % 50}", f"i{n // 50}", 3, 10) for n in range(3_000)]
    assert store_requests(db, [rows[:-1] + rows[:1]]) == [3_000]
    again = [(user, item, 5, 9 + index % 2) for index, (user, item, _, _) in enumerate(rows)]
    assert store_requests(db, [again]) == [1_500]
    assert {row.rating for row in ratings.list_ratings(db, "u0", None, 100).ratings} == {3}
    assert {row.rating for row in ratings.list_ratings(db, "u49", None, 100).ratings} == {5}
