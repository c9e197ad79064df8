from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from palate.registry import SERVED_MODELS, parse_settings
from palate.scale import Scale
from palate_trainer.data.dataset import Rows
from palate_trainer.evaluation.metrics import calibration_error
from palate_trainer.fitting import fit_model
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import generated


def with_values(data, change):
    return replace(data, by_user=data.by_user._replace(values=change(data.by_user.values)))


def held_out(name, data):
    train, test = data.split(np.random.default_rng(0).random(data.size) < 0.3)
    params = {} if name == "baseline" else {"epochs": 20, "factors": 7}
    return Served(fit_model(name, train, parse_settings(name, params), Run()).model, train), test


@pytest.mark.parametrize("name", ["bayes", "baseline", "mf-mpc", "bcs"])
def test_stated_chances_come_true_at_any_threshold(name, real_data):
    users, items, stars, _ = np.loadtxt(real_data / "ml-100k/u.data", int).T
    data = replace(
        generated(943, 1682), by_user=Rows.of(sparse.csr_array((stars, (users - 1, items - 1))))
    )
    served, test = held_out(name, data)
    for threshold in (2.5, 3.5, 4.5):
        served.scorer.set_scale(Scale(1, 5, threshold))
        assert calibration_error(served.predict(test)["like"], test.values > threshold) < 0.02


@pytest.mark.parametrize("name", SERVED_MODELS)
def test_where_every_rating_is_liked_so_is_the_next(name):
    served, test = held_out(name, with_values(generated(), lambda values: np.maximum(values, 4)))
    assert served.predict(test)["like"].min() > 0.99
