"""Lists against scoring every item."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from palate.lists.explain import contributions
from palate.lists.path import make_list
from palate.lists.query import Query
from palate.lists.shelves import Shelves
from tests.palate.scorers import RATINGS, folded, scorer_for
from tests.support import generated


def listed(scorer, *arguments, **options):
    return make_list(scorer, Shelves(scorer.size), Query(*arguments, **options))


def every_score(scorer, profile, rank_by, anchor):
    rows = np.arange(scorer.size, dtype=np.int32)
    predicted, counts = scorer.predict(profile, rows), scorer.rating.items["count"][rows]
    if rank_by == "rating":
        return predicted["rating"] - 0.4 * np.maximum(5 - counts, 0)
    if rank_by == "relevance":
        popular = profile.picks.popularity_weight * scorer.picks.items["popularity"][rows]
        pick = scorer.picks.vectors[rows] @ profile.picks.vector + popular
        return np.maximum(pick, popular / 1000) * predicted["like"]
    alike, together = (
        table @ table[anchor] / np.sqrt((table**2).sum(axis=1) * np.sum(table[anchor] ** 2) + tiny)
        for table, tiny in [
            (scorer.rating.factors[rows, :-1], 1e-6),
            (scorer.picks.vectors[rows], 0),
        ]
    )
    return (0.3 * alike + 0.7 * together) * (counts + 1) / (counts + 5)


@pytest.mark.parametrize("rank_by", ["relevance", "rating", "alike"])
@given(
    ratings=RATINGS,
    count=st.integers(1, 220),
    every=st.integers(1, 9),
    club=st.booleans(),
    anchor=st.integers(0, 199),
)
def test_a_pruned_list_equals_scoring_everything(rank_by, ratings, count, every, club, anchor):
    scorer = scorer_for("bayes")
    profile = folded(scorer, ratings, {"club": "Drama"} if club else None)
    exact, allowed = (
        every_score(scorer, profile, rank_by, anchor),
        np.arange(scorer.size) % every == 0,
    )
    options = {"only": np.int32(np.flatnonzero(allowed)), "excluded": np.int32([0, 9])}
    found, scores, _ = listed(
        scorer, profile, count, 0, rank_by, anchor if rank_by == "alike" else -1, **options
    )
    allowed[[0, 9, *ratings, *[anchor] * (rank_by == "alike")]] = False
    assert allowed[found].all()
    assert len(set(found)) == min(count, allowed.sum())
    assert scores == pytest.approx(np.sort(exact[allowed])[::-1][:count], abs=1e-4)
    assert scores == pytest.approx(exact[found], abs=1e-4)


@pytest.mark.parametrize("rank_by", ["relevance", "rating", "alike"])
@given(ratings=RATINGS, row=st.integers(0, 203), count=st.integers(1, 30))
def test_short_lists_and_pages_are_parts_of_the_whole_list(rank_by, ratings, row, count):
    scorer = scorer_for("bayes")
    profile = folded(scorer, ratings)

    def rows(n, offset=0, **options):
        return listed(scorer, profile, n, offset, rank_by, row, **options).rows.tolist()

    whole = rows(scorer.size)
    assert rows(count) == whole[:count]
    assert rows(count, 3) == whole[3 : count + 3]
    assert rows(count, excluded=np.int32([whole[0], whole[-1]])) == whole[1 : count + 1]


def test_a_stranger_gets_what_is_most_liked():
    data, scorer = generated(900, 200, 40), scorer_for("bayes")
    rows = make_list(scorer, Shelves(200), Query(scorer.stranger, 10)).rows
    likes = np.bincount(data.by_user.columns[data.by_user.values > 3.5])
    assert list(likes[scorer.model.items.keys[rows] - 1]) == sorted(likes)[:-11:-1]


@pytest.mark.parametrize("name", ["bayes", "mf-mpc"])
@pytest.mark.parametrize("rank_by", ["relevance", "rating"])
def test_contributions_track_what_removing_a_rating_does(name, rank_by):
    scorer = scorer_for(name)
    ratings = {row: [5, 2, 4, 1, 5][row % 5] for row in range(0, 90, 3)}
    query = Query(folded(scorer, ratings), 1, 0, rank_by)
    best = make_list(scorer, Shelves(200), query)
    without = [folded(scorer, {k: v for k, v in ratings.items() if k != row}) for row in ratings]
    lower = [listed(scorer, each, 1, 0, rank_by, only=best.rows).scores[0] for each in without]
    stated = contributions(scorer, query, best)[1][0]
    assert np.corrcoef(stated, best.scores[0] - lower)[0, 1] > 0.9


def test_a_five_is_a_stronger_reason_than_a_four_though_both_are_picks():
    scorer = scorer_for("bayes")
    queries = [Query(folded(scorer, {0: stars}), 1) for stars in (4, 5)]
    four, five = (
        contributions(scorer, q, make_list(scorer, Shelves(200), q))[1][0, 0] for q in queries
    )
    likes = [make_list(scorer, Shelves(200), query).predictions["like"][0] for query in queries]
    assert five / likes[1] > 1.05 * four / likes[0]
