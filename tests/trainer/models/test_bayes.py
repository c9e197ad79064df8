from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from palate.model_settings import BayesSettings
from palate_trainer.data.dataset import Rows
from palate_trainer.data.tags import indicator
from palate_trainer.evaluation.metrics import calibration_error
from palate_trainer.fitting import fit_model
from palate_trainer.models import bayes
from palate_trainer.models.bayes.average import Average
from palate_trainer.models.bayes.kernel import (
    Drawn,
    FeatureTable,
    Given,
    Observed,
    draw_effects,
    draw_rows,
)
from palate_trainer.models.bayes.side import Features, Side
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import generated

f32 = np.float32


def draws_of_rows(design, bounds, prior, relaxation, sweeps):
    """Many independent chains on the same ratings, a rating to a level."""
    chains, count = 4000, len(design)
    columns, levels = (np.tile(np.arange(count, dtype=t), chains) for t in (np.int32, np.uint8))
    observed = Observed(np.arange(chains + 1) * count, columns, levels, f32(bounds))
    given = Given(
        design=f32(design),
        offsets=np.zeros(count, f32),
        column_roots=np.ones(count, f32),
        row_roots=np.full(chains, 2, f32),
        prior_precision=f32(prior),
        prior_means=np.full((chains, 8), 0.5, f32),
    )
    drawn = Drawn(*np.zeros((2, chains, 8), f32), np.zeros(chains, f32))
    for sweep in range(sweeps):
        draw_rows(0, chains, observed, given, f32(relaxation), np.uint64(sweep), drawn, (0,))
    return drawn.rows


@pytest.mark.parametrize("relaxation", [0, 0.8])
def test_rows_are_drawn_from_the_exact_gaussian_posterior(relaxation):
    rng = np.random.default_rng(0)
    design, targets, root = rng.normal(size=(5, 8)), rng.normal(size=5), rng.normal(size=(8, 8))
    prior = root @ root.T + np.eye(8)
    covariance = np.linalg.inv(prior + 4 * design.T @ design)
    mean = covariance @ (prior @ np.full(8, 0.5) + 4 * design.T @ targets)
    rows = draws_of_rows(design, np.stack([targets] * 2, 1).copy(), prior, relaxation, 30)
    assert rows.mean(axis=0) == pytest.approx(mean, abs=0.03)
    assert np.cov(rows.T) == pytest.approx(covariance, abs=0.02)


def test_an_ordinal_rating_gives_the_exact_posterior():
    rows = draws_of_rows(np.eye(8)[:1], [[1, 1e3]], np.eye(8), 0.8, 30)
    grid = np.linspace(-6, 6, 2001)
    density = stats.norm.pdf(grid, 0.5) * stats.norm.cdf(2 * (grid - 1))
    assert rows[:, 0].mean() == pytest.approx(np.average(grid, weights=density), abs=0.04)


def test_effects_are_drawn_around_the_ridge_solution():
    rng = np.random.default_rng(0)
    members, weights, scales = rng.random((3, 9)) < 0.6, f32(rng.random(9) + 0.5), f32([1, 2, 0.5])
    features = (members * weights * scales[:, None]).T
    targets = rng.normal(size=9)
    residuals, effects = np.tile(f32(targets)[:, None], 4000), np.zeros((3, 4000), f32)
    starts, rows = np.r_[0, members.sum(axis=1).cumsum()], np.int32(members.nonzero()[1])
    table = FeatureTable(starts, rows, weights, scales, f32((features**2).sum(axis=0)))
    for sweep in range(40):
        draw_effects(0, 4000, table, f32(2), f32(0.5), np.uint64(sweep), residuals, effects)
    covariance = np.linalg.inv(features.T @ features + 2 * np.eye(3))
    assert effects.mean(axis=1) == pytest.approx(covariance @ features.T @ targets, abs=0.03)
    assert np.cov(effects) == pytest.approx(covariance, abs=0.02)
    assert residuals == pytest.approx(targets[:, None] - features @ effects, abs=1e-4)


def predictions(train, test):
    return Served(fit_model("bayes", train, BayesSettings(epochs=100), Run()).model, train).predict(
        test
    )


@pytest.mark.parametrize("cold", ["users", "items"])
def test_real_metadata_helps_the_unrated_and_shuffled_metadata_does_no_harm(cold):
    data, rng = generated(400, 120, 30), np.random.default_rng(0)
    of_each = data.by_user.row_of_each() if cold == "users" else data.by_user.columns
    train, test = data.split(of_each % 5 == 0)
    field, nothing = ("attributes", {}) if cold == "users" else ("genres", [])
    real = getattr(train, field)
    errors = [
        rmse(predictions(replace(train, **{field: given}), test)["rating"], test.values)
        for given in (real, [nothing] * len(real), [real[n] for n in rng.permutation(len(real))])
    ]
    assert errors[0] < 0.8 * errors[1]
    assert errors[2] < 1.03 * errors[1]


def test_an_unrated_item_is_not_taken_as_obscure_where_few_items_are():
    data = generated(400, 120, 30)  # Here, as in real data, popular items are rated higher.
    train, test = data.split(data.by_user.columns % 5 == 0)
    assert predictions(train, test)["rating"].mean() == pytest.approx(test.values.mean(), abs=0.25)


@pytest.mark.parametrize(
    "held_out",
    [np.random.default_rng(0).random(36_000) < 0.2, np.arange(36_000) % 5 == 0],
    ids=["at random", "every fifth, which leaves an item unrated"],
)
def test_like_probabilities_are_calibrated(held_out):
    train, test = generated(900, 200, 40).split(held_out)
    assert calibration_error(predictions(train, test)["like"], test.values > 3.5) < 0.02


def side_with(rows, features):
    ratings = Rows(np.arange(len(rows) + 1), np.zeros(len(rows), np.int32), np.ones(len(rows), f32))
    side = Side(ratings, np.zeros(len(rows), np.uint8), features, 7, np.random.SeedSequence(0), 1)
    side.rows[:] = side.means[:] = rows
    return side


def in_groups(group):
    return Features.of(indicator(group[:, None].tolist(), 20), np.ones(len(group)), 8)


def test_the_prior_learns_its_covariance_and_lets_useless_features_fade():
    rng, spreads = np.random.default_rng(0), np.linspace(0.2, 1, 8)
    real, useless = rng.integers(20, size=(2, 4000))
    rows = (rng.normal(size=(20, 8))[real] + rng.normal(size=(4000, 8))) * spreads
    side = side_with(rows, [in_groups(real), in_groups(useless)])
    for _ in range(60):
        side.draw_prior()
    assert np.linalg.inv(side.precision) == pytest.approx(np.diag(spreads**2), abs=0.08)
    assert side.features[1].precision > 20 * side.features[0].precision


def test_states_that_differ_only_by_a_rotation_average_to_one_of_them():
    rows = np.random.default_rng(0).normal(size=(50, 8))
    users, items = (side_with(rows, [in_groups(np.arange(50) % 20)]) for _ in range(2))
    average = Average(users, items)
    for seed in range(3):
        average.add(1)
        items.means[:, :7] = rows[:, :7] @ stats.ortho_group.rvs(7, random_state=seed)
    assert average["items"] == pytest.approx(rows, abs=1e-4)


def test_items_that_people_disagree_on_get_a_lower_precision():
    data = generated(400, 120, 30)
    _, columns, values = data.by_user
    random = f32(np.random.default_rng(0).integers(1, 6, data.size))
    rows = data.by_user._replace(values=np.where(columns % 3, values, random))
    fit = bayes.fit(
        "bayes", replace(data, by_user=rows), BayesSettings(factors=7, epochs=40), Run()
    )
    assert fit.item_precision[::3].mean() < 0.5 * fit.item_precision[1::3].mean()


def test_what_a_user_chose_to_rate_shapes_their_prior():
    data = replace(generated(400, 120, 30), attributes=[{}] * 400)
    fit = bayes.fit("bayes", data, BayesSettings(factors=7, epochs=60), Run())
    by_genre = fit.items[:, :-1] @ fit.context[0, 2::4, :-1].sum(axis=0) / np.sqrt(30)
    assert by_genre[2::4].mean() > by_genre.mean() + 0.5
