"""The fast scoring kernels against plain numpy."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from palate.model_settings import parse_settings
from palate.scoring import model as columns
from palate.scoring.explain import contributions
from palate.scoring.fold_in import EXTRAS, POPULARITY_WEIGHT
from palate.scoring.groups import group_rows
from palate.scoring.scorer import NO_ROWS, Eligible, Scorer
from palate.scoring.similar import similar
from tests.support import generated
from trainer.models.fitting import fit_model
from trainer.models.grouping import learn_groupings
from trainer.models.picks import fit_picks
from trainer.models.taste import Run

RATINGS = st.dictionaries(st.integers(0, 199), st.integers(1, 5), max_size=120)


@cache
def scorer_for(name):
    data = generated(900, 200, 40)
    scorer = Scorer(
        fit_model(name, data, parse_settings(name, {"epochs": 30}), Run()).model, data.scale
    )
    added = scorer.add_items([["Horror"], [], ["Drama", "New"]])
    scorer.set_ratings({added[0]: (400, 4.9)})
    return scorer


def folded(scorer, ratings, attributes=None):
    return scorer.fold_in(np.int32(list(ratings)), np.float64(list(ratings.values())), attributes)


@given(ratings=RATINGS)
def test_a_linear_fold_in_is_the_ridge_solution(ratings):
    scorer = scorer_for("mf-mpc")
    model, profile = scorer.model, folded(scorer, ratings)
    mean = np.zeros(model.taste.shape[1])
    for kind in range(5):
        if len(rows := profile.rows[profile.ratings == kind + 1]):
            mean += model.context[kind, rows].sum(axis=0) / np.sqrt(len(rows))
    design = np.float64(model.taste[profile.rows])
    targets = (profile.ratings - model.centre) / model.unit - model.traits[profile.rows, 0]
    gram = design.T @ design + model.prior_precision[0]
    exact = np.linalg.solve(gram, design.T @ targets + model.prior_precision[0] @ mean)
    assert profile.vector[: len(mean)] == pytest.approx(exact, abs=1e-3)


def test_an_ordinal_fold_in_is_close_to_the_posterior_mode():
    scorer = scorer_for("bayes")
    model = scorer.model
    profile = folded(scorer, {row: 5 if row % 3 else 2 for row in range(0, 200, 4)})
    design, traits = model.taste[profile.rows], model.traits[profile.rows]
    mean = model.prior_mean[0] + model.context[0, profile.rows].sum(axis=0) / np.sqrt(len(design))
    cuts, level = np.r_[-np.inf, model.cuts, np.inf], profile.ratings.astype(int)
    root = np.sqrt(traits[:, columns.PRECISION])
    blur = model.blur * (root**2 @ traits[:, columns.VARIANCE])

    def cost(x):
        score = traits[:, columns.OFFSET] + design @ x
        high, low = (stats.norm.cdf((cuts[level - step] - score) * root) for step in (0, 1))
        prior = (x - mean) @ model.prior_precision[0] @ (x - mean) + x @ blur @ x
        return prior / 2 - np.log(high - low + 1e-300).sum()

    mode = optimize.minimize(cost, mean).x
    assert model.taste @ profile.vector[: len(mode)] == pytest.approx(model.taste @ mode, abs=0.02)


@given(ratings=RATINGS, count=st.integers(1, 220), every=st.integers(1, 9), club=st.booleans())
def test_a_pruned_list_equals_scoring_everything(ratings, count, every, club):
    scorer = scorer_for("bayes")
    profile = folded(scorer, ratings, {"club": "Drama"} if club else None)
    rows = np.arange(scorer.size, dtype=np.int32)
    popular = profile.vector[POPULARITY_WEIGHT] * scorer.traits[rows, columns.POPULARITY]
    pick = scorer.picks[rows] @ profile.vector[scorer.taste.shape[1] : -EXTRAS] + popular
    exact = np.maximum(pick, popular / 1000) * scorer.predict(profile, rows)[:, 1]
    allowed = rows % every == 0
    found, results = scorer.top(profile, Eligible.where(allowed), count, excluded=np.int32([0, 9]))
    allowed[[0, 9, *ratings]] = False
    assert allowed[found].all()
    assert len(set(found)) == min(count, allowed.sum())
    assert results[:, 2] == pytest.approx(np.sort(exact[allowed])[::-1][:count], abs=1e-4)
    assert results[:, 2] == pytest.approx(exact[found], abs=1e-4)


@given(ratings=RATINGS, row=st.integers(0, 203), count=st.integers(1, 30))
def test_short_lists_by_rating_or_likeness_start_the_whole_list(ratings, row, count):
    scorer = scorer_for("bayes")
    profile, everything = folded(scorer, ratings), Eligible.where(np.ones(scorer.size, bool))
    for listing in (
        lambda n, excluded: scorer.top(profile, everything, n, True, excluded)[0].tolist(),
        lambda n, excluded: similar(scorer, row, everything, n, excluded)[0].tolist(),
    ):
        whole = listing(scorer.size, NO_ROWS)
        assert listing(count, NO_ROWS) == whole[:count]
        assert listing(count, np.int32([whole[0], whole[-1]])) == whole[1 : count + 1]


def test_a_stranger_gets_what_is_most_liked():
    data, scorer = generated(900, 200, 40), scorer_for("bayes")
    rows, _ = scorer.top(scorer.stranger, Eligible.where(np.ones(200, bool)), 10)
    likes = np.bincount(data.by_user.columns[data.by_user.values > 3.5])
    assert list(likes[scorer.model.item_keys[rows] - 1]) == sorted(likes)[:-11:-1]


@pytest.mark.parametrize("by_rating", [False, True])
def test_contributions_track_what_removing_a_rating_does(by_rating):
    scorer, everything = scorer_for("bayes"), Eligible.where(np.ones(200, bool))
    ratings = {row: [5, 2, 4, 1, 5][row % 5] for row in range(0, 90, 3)}
    profile = folded(scorer, ratings)
    rows, results = scorer.top(profile, everything, 1, by_rating)
    only = Eligible.where(np.arange(200) == rows[0])
    without = [folded(scorer, {k: v for k, v in ratings.items() if k != row}) for row in ratings]
    drops = [results[0, 2] - scorer.top(each, only, 1, by_rating)[1][0, 2] for each in without]
    stated = contributions(scorer, profile, rows, results, by_rating)[0]
    assert np.corrcoef(stated, drops)[0, 1] > 0.9


def test_the_pick_model_is_a_filtered_svd():
    data = generated()
    picks, counts = fit_picks(data, 4, 0), data.by_item.counts
    damping = (counts + 1 + 0.05 * np.average(counts, weights=counts)) ** -0.3
    shares = np.where(data.by_user.values > 3.5, 1, 0.8)
    table = data.by_user._replace(values=shares).table(80).toarray() * damping
    _, values, axes = np.linalg.svd(table)
    exact = axes[:4].T * (1 - (values[4] / values[:4]) ** 2) @ axes[:4]
    scaled = picks.vectors * (picks.weights / damping)[:, None]
    assert scaled @ scaled.T == pytest.approx(exact, abs=0.003)


def test_groupings_bracket_numbers_cross_names_and_drop_small_groups():
    users = [
        {"Age": 18 + n % 50, "gender": "FM"[n % 2], "occupation": n % 21, "email": f"{n}@x"}
        for n in range(420)
    ] + [{}, {"Age": None, "gender": "rare"}]
    crossed, occupation = learn_groupings(users, None, prefer_paper=True)
    assert (crossed.names, len(crossed.groups), len(crossed.edges[0])) == (["Age", "gender"], 16, 7)
    assert (len(occupation.groups), occupation.edges) == (21, [None])
    each = learn_groupings(users, None, prefer_paper=False)
    assert [grouping.names for grouping in each] == [["Age"], ["gender"], ["occupation"]]
    typed = group_rows(each, {"Age": 30, "gender": "F", "occupation": 3})
    assert typed == group_rows(each, {"Age": "30", "gender": "f", "occupation": 3.0})
    assert len(typed) == 3
    assert group_rows(each, {"Age": "old", "gender": "rare"}) == []
