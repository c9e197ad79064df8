import numpy as np
import pytest

from palate_trainer.models.baseline import fit_biases
from tests.support import hidden_tastes


def test_the_biases_are_the_ridge_solution():
    data = hidden_tastes(60, 40)
    _, columns, values = data.by_user
    design = np.hstack([np.eye(60)[data.by_user.row_of_each()], np.eye(40)[columns]])
    exact = np.linalg.solve(design.T @ design + 20 * np.eye(100), design.T @ (values - data.mean))
    found = fit_biases(data, 20)
    assert np.r_[found.users, found.items] == pytest.approx(exact, abs=1e-3)
    assert found.mean_square == pytest.approx(
        np.mean((values - data.mean - design @ exact) ** 2), 1e-3
    )
