"""Rules against a plain pass over the whole list."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.lists.conditions import read_condition
from palate.lists.path import make_list
from palate.lists.query import Query, Rules
from palate.lists.rankers import RANKERS
from palate.lists.shelves import Shelved
from palate.registry import parse_settings
from palate_trainer.ranking.course import fit_whole
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import generated

SIZE = 600
SHARES = st.sampled_from([0, 0.3, 1])
CAPS = st.lists(st.tuples(st.sampled_from(["brand", "tags"]), st.integers(1, 4)), max_size=2)


@cache
def served():
    data = generated(900, SIZE, 30)
    model = fit_whole("bayes", data, parse_settings("bayes", {"epochs": 10}), Run()).model
    assert model.ranker.features
    return Served(model, data)


def stocked(seed):
    rng = np.random.default_rng(seed)
    brands, items = rng.choice([2, 30]), {}
    for row in range(SIZE):
        own = {"price": int(rng.integers(100)), "tags": list("abcdefgh"[rng.integers(9) :][:2])}
        own |= {"brand": f"b{rng.integers(brands)}"} if seed % 2 or row % 50 else {}
        items[row] = Shelved(row % 17 > 0, own, rng.uniform(0, 1e9), row % 9 == 0)
    served().shelves.place(items)
    return items


def cheaper(price):
    return read_condition("filter", f"price < {price}", {"price"})


def listed(user, rank_by, n, offset=0, below=100, **rules):
    query = Query(served().profile(user), n, offset, rank_by, 5, conditions=[cheaper(below)])
    query.rules = Rules(**rules)
    rows, scores, _ = make_list(served().scorer, served().shelves, query)
    return list(zip(rows.tolist(), scores.tolist(), strict=True))


@given(
    seed=st.integers(0, 99),
    rank_by=st.sampled_from(list(RANKERS)),
    n=st.integers(1, 60),
    below=st.sampled_from([1, 20, 100]),
    boosts=st.lists(st.tuples(st.sampled_from([0.5, 2, 1024]), st.integers(0, 100)), max_size=3),
    caps=CAPS,
)
def test_filters_boosts_and_caps_equal_a_plain_pass(seed, rank_by, n, below, boosts, caps):
    items, whole = stocked(seed), dict(listed(seed, rank_by, SIZE, 0, below))
    barred = {5, *served().past(seed).rows}
    assert (
        whole.keys()
        == {row for row, own in items.items() if own.is_visible and own.attributes["price"] < below}
        - barred
    )
    for factor, price in boosts:
        for row, score in whole.items():
            if items[row].attributes["price"] < price:
                whole[row] = score * factor if score > 0 else score / factor
    expected, counts = [], Counter()
    for row in sorted(whole, key=lambda row: -whole[row]):
        own = items[row].attributes
        groups = {"tags": own["tags"], "brand": [own["brand"]] if "brand" in own else []}
        if all(counts[value] < most for name, most in caps for value in groups[name]):
            counts.update(groups["tags"] + groups["brand"])
            expected.append((row, whole[row]))
    boosts = [(factor, cheaper(price)) for factor, price in boosts]
    found = listed(seed, rank_by, n, 0, below, boosts=boosts, caps=caps)
    assert found == [(row, pytest.approx(score)) for row, score in expected[:n]]


@given(
    seed=st.integers(0, 99),
    rank_by=st.sampled_from(list(RANKERS)),
    page=st.sampled_from([7, 45, 130]),
    rules=st.fixed_dictionaries(
        {"novelty": SHARES, "diversity": SHARES, "explore": SHARES, "caps": CAPS}
    ),
)
def test_pages_neither_repeat_nor_skip(seed, rank_by, page, rules):
    stocked(seed)
    rules = rules | {"boosts": [(3, cheaper(30))]}
    whole = listed(seed, rank_by, SIZE, **rules)
    pages = [entry for n in range(3) for entry in listed(seed, rank_by, page, n * page, **rules)]
    assert pages == whole[: 3 * page]
    if not rules["caps"]:
        assert sorted(dict(whole)) == sorted(dict(listed(seed, rank_by, SIZE)))


def test_exploring_fills_its_share_and_novelty_leaves_the_charts():
    items, likes = stocked(1), served().scorer.trends.likes
    for user in range(10):
        explored = listed(user, "relevance", 10, explore=0.3)
        assert sum(items[row].is_new for row, _ in explored) >= 3
        usual, novel = (list(dict(listed(user, "trending", 10, novelty=n))) for n in (0, 1))
        assert likes(novel).sum() < likes(usual).sum()
