"""The signals' kernels against plain numpy."""

import numpy as np
import pytest
from hypothesis import given
from scipy import optimize, stats

from palate.scale import Scale
from tests.palate.scorers import RATINGS, folded, scorer_for

ROWS = np.arange(200, dtype=np.int32)


@given(ratings=RATINGS)
def test_a_linear_fold_in_is_the_ridge_solution(ratings):
    scorer = scorer_for("mf-mpc")
    model, profile = scorer.model.rating, folded(scorer, ratings)
    rated, given_ratings, _ = profile.rated
    mean = np.zeros(model.factors.shape[1])
    for kind in range(5):
        if len(rows := rated[given_ratings == kind + 1]):
            mean += model.context[kind, rows].sum(axis=0) / np.sqrt(len(rows))
    design = np.float64(model.factors[rated])
    targets = (given_ratings - model.centre) / model.unit - model.items["offset"][rated]
    gram = design.T @ design + model.prior_precision[0]
    exact = np.linalg.solve(gram, design.T @ targets + model.prior_precision[0] @ mean)
    assert profile.rating.vector == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("step", [4, 30], ids=["a long profile", "a short one"])
def test_an_ordinal_fold_in_is_close_to_the_posterior_mode(step):
    scorer = scorer_for("bayes")
    model = scorer.model.rating
    profile = folded(scorer, {row: 5 if row % 3 else 2 for row in range(0, 200, step)})
    rated, level = profile.rated.rows, profile.rated.ratings.astype(int)
    design, items = model.factors[rated], model.items[rated]
    known = min(np.sqrt(len(rated) / model.short_profile), 1)
    mean = [known, 1 - known] @ model.prior_mean
    mean += model.context[0, rated].sum(axis=0) / np.sqrt(len(design))
    precision = np.tensordot([known, 1 - known], model.prior_precision, 1)
    cuts, root = np.r_[-np.inf, model.cuts, np.inf], np.sqrt(items["precision"])
    uncertainty = model.item_covariance * (root**2 @ items["variance"])

    def cost(x):
        score = items["offset"] + design @ x
        high, low = (stats.norm.cdf((cuts[level - step] - score) * root) for step in (0, 1))
        prior = (x - mean) @ precision @ (x - mean) + x @ uncertainty @ x
        return prior / 2 - np.log(high - low + 1e-300).sum()

    mode = optimize.minimize(cost, mean).x
    assert model.factors @ profile.rating.vector == pytest.approx(model.factors @ mode, abs=0.02)


def test_more_ratings_leave_less_doubt_and_erratic_ones_more_noise():
    scorer = scorer_for("bayes")
    typical = np.rint(scorer.predict(scorer.stranger, ROWS)["rating"])
    few, many = (folded(scorer, dict(enumerate(typical[:size]))).rating for size in (3, 100))
    erratic = folded(scorer, {row: 1 + 4 * (row % 2) for row in range(100)}).rating
    assert scorer.stranger.rating.variance > few.variance > 3 * many.variance > 0
    assert erratic.noise > 2 > 1 > many.noise


@given(ratings=RATINGS)
def test_an_ordinal_prediction_is_the_expected_level(ratings):
    scorer = scorer_for("bayes")
    model, profile = scorer.model.rating, folded(scorer, ratings)
    vector, noise, variance = profile.rating
    spread = model.noise * noise / model.items["precision"] + model.items["variance"] + variance
    score = model.items["offset"] + model.factors @ vector
    above = stats.norm.sf(model.cuts[:, None], score, np.sqrt(spread))
    predicted = scorer.predict(profile, ROWS)
    assert predicted["rating"] == pytest.approx(1 + above.sum(axis=0), abs=2e-4)
    assert predicted["like"] == pytest.approx(0.001 + 0.998 * above[2], abs=2e-4)


@given(ratings=RATINGS)
def test_picks_add_up_likes_and_count_lone_dislikes_against(ratings):
    scorer = scorer_for("bayes")
    model, profile = scorer.model.picks, folded(scorer, ratings, {"club": "Drama"})
    rated, stars, groups = profile.rated
    warning = 3.2 / (2 + np.sum(stars > 3.5))
    shares = np.where(stars > 3.5, 1, 0.8 - warning * (3.5 - stars) / 2.5)
    prior = 0.5 / (5 + len(rated))
    exact = shares * model.items["weight"][rated] @ model.vectors[rated]
    exact += prior * model.group_effects[groups].sum(axis=0)
    assert profile.picks.vector == pytest.approx(exact, abs=1e-4)
    assert profile.picks[1:3] == pytest.approx((np.linalg.norm(exact), prior), abs=1e-4)


@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_rating_at_the_threshold_is_not_liked_at_any_precision(precision):
    assert list(Scale(1, 5, 3.7).is_liked(precision([3.6, 3.7, 3.8]))) == [False, False, True]
