from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from palate.model_settings import BayesSettings
from palate_trainer.evaluation.metrics import calibration_error
from palate_trainer.fitting import fit_model
from palate_trainer.models.bayes.kernel import (
    Drawn,
    FeatureTable,
    Given,
    Observed,
    draw_effects,
    draw_rows,
)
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
