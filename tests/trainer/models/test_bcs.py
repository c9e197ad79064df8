from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize

from palate.model_settings import BcsSettings
from palate_trainer.fitting import fit_model
from palate_trainer.models.bcs import model as bcs
from palate_trainer.models.bcs.solver import Solver
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import generated

FACTORS = 3
VARIANTS = [(groups, genres) for groups in (0, 2) for genres in (None, "balanced", "printed")]


class Dense:
    """The paper's objectives with their dense matrices, beside our solver on the same problem."""

    def __init__(self, groupings, weighting, eta=2.0, lambda_m=1.5):
        genres = [[f"g{item % 4}", f"h{item % 3}"][: item % 3] for item in range(16)]
        data = replace(generated(24, 16, 10), genres=genres)
        by_user, by_item = data.standard(data.by_user), data.standard(data.by_item)
        self.ratings = by_user.table(16).toarray()
        self.seen = data.by_user.table(16).toarray() > 0
        self.groups = [np.int32(np.arange(24) % size) for size in (4, 3)][:groupings]
        together = [group[:, None] == group for group in self.groups]
        self.centring = [np.eye(24) - same / same.sum(axis=1) for same in together]
        self.genres = bcs.genres_for(data, weighting) if weighting else None
        self.penalties = (1.0, eta, lambda_m)
        start = np.random.default_rng(0).normal(size=(16, FACTORS))
        self.solver = Solver(by_user, by_item, self.groups, self.genres, self.penalties, start, 1)
        self.solver.user_step()
        self.solver.warm_item_step(1)

    def state(self):
        return (np.float64(table[:, :FACTORS]) for table in (self.solver.users, self.solver.items))

    def objective(self, users, items):
        lambda_u, eta, lambda_m = self.penalties
        sparsity = np.abs(items).sum()
        if self.genres:
            shares = self.genres.shares.toarray()
            sparsity = np.sum(self.genres.weights[:, None] * np.sqrt(shares.T @ items**2))
        return (
            np.sum((self.seen * (self.ratings - users @ items.T)) ** 2)
            + lambda_u * np.sum(users**2)
            + eta * sum(np.sum((matrix @ users) ** 2) for matrix in self.centring)
            + lambda_m * sparsity
        )


@pytest.mark.parametrize(("groupings", "weighting"), VARIANTS)
def test_no_step_raises_the_objective(groupings, weighting):
    dense = Dense(groupings, weighting, lambda_m=4)
    solver, values = dense.solver, [dense.objective(*dense.state())]
    for step in [solver.user_step, solver.item_step, solver.zero_faded_genres, solver.balance] * 25:
        step()
        values.append(dense.objective(*dense.state()))
    assert np.all(np.diff(values) < 1e-5 * values[0])
    assert values[-1] < 0.9 * values[0]
    assert solver.objective() == pytest.approx(values[-1], rel=1e-4)


@pytest.mark.parametrize("groupings", [0, 2])
def test_user_steps_reach_the_dense_least_squares_solution(groupings):
    dense = Dense(groupings, None)
    for _ in range(60 if groupings else 1):
        dense.solver.user_step()
    users, items = dense.state()
    blocks = [np.kron(np.eye(24), items)[dense.seen.ravel()], np.eye(24 * FACTORS)]
    blocks += [np.sqrt(2) * np.kron(matrix, np.eye(FACTORS)) for matrix in dense.centring]
    design = np.vstack(blocks)
    target = np.pad(dense.ratings[dense.seen], (0, len(design) - dense.seen.sum()))
    assert users.ravel() == pytest.approx(np.linalg.lstsq(design, target)[0], abs=1e-4)


@pytest.mark.parametrize("weighting", [None, "balanced", "printed"])
def test_item_steps_reach_the_dense_minimum(weighting):
    dense = Dense(0, weighting)
    users, start = dense.state()
    for _ in range(300):
        dense.solver.item_step()
    best = optimize.minimize(
        lambda flat: dense.objective(users, flat.reshape(16, -1)), start.ravel()
    )
    assert dense.objective(*dense.state()) <= best.fun + 1e-3
    assert dense.solver.items[:, :FACTORS].ravel() == pytest.approx(best.x, abs=0.02)


@pytest.mark.parametrize("name", ["bcs", "bcs-item"])
def test_the_item_matrix_is_sparse_but_not_empty(name):
    settings = bcs.choose(name, generated(), BcsSettings(), Run())
    fit = bcs.fit(name, generated(), settings, Run())
    assert 0.3 < np.mean(fit.items[:, :20] == 0) < 1
    crushed = settings.model_copy(update={"regularization": 1e4})
    assert "all zeros" in bcs.fit(name, generated(), crushed, Run()).notes[0]


def test_a_larger_eta_pulls_a_group_together():
    def spread(eta):
        dense = Dense(2, None, eta=eta)
        for _ in range(10):
            dense.solver.user_step()
            dense.solver.item_step()
        users, _ = dense.state()
        return np.sum((dense.centring[0] @ users) ** 2) / np.sum(users**2)

    assert spread(0) > spread(1) > spread(10) > spread(100)


def test_a_user_without_ratings_is_predicted_from_their_group():
    data = generated()
    train, test = data.split(data.by_user.row_of_each() % 5 == 0)
    errors = [
        rmse(Served(fit.model, train).predict(test)["rating"], test.values)
        for fit in (fit_model(name, train, BcsSettings(), Run()) for name in ("bcs-user", "bcs"))
    ]
    assert errors[0] < 0.9 * errors[1]
