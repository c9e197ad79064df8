from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from palate.lists.path import make_list
from palate.lists.query import Query
from palate.lists.shelves import Shelves
from palate.model_settings import BaselineSettings
from palate.signals.history import NO_PAST
from palate_trainer.data.dataset import Rows
from palate_trainer.fitting import fit_model
from palate_trainer.run import Run
from palate_trainer.served import Served
from palate_trainer.signals.picks import fit_picks
from tests.support import generated


@pytest.mark.parametrize("uneven", [False, True])
def test_the_pick_model_is_a_filtered_svd(uneven):
    data = generated()
    if uneven:  # Or else damping users would only scale the whole table.
        kept_share = np.repeat(np.linspace(0.15, 1, data.users), data.by_user.counts)
        data, _ = data.split(np.random.default_rng(0).random(data.size) > kept_share)
    picks, counts = fit_picks(data, 4, 0), data.by_item.counts
    damping = (counts + 1 + 0.05 * np.average(counts, weights=counts)) ** -0.3
    shares = np.where(data.by_user.values > 3.5, 1, 0.8)
    table = data.by_user._replace(values=shares).table(80).toarray() * damping
    _, values, axes = np.linalg.svd(table * (data.by_user.counts[:, None] + 5.0) ** -0.3)
    exact = axes[:4].T * (1 - (values[4] / values[:4]) ** 2) @ axes[:4]
    scaled = picks.vectors * (picks.weights / damping)[:, None]
    assert scaled @ scaled.T == pytest.approx(exact, abs=0.003)


@pytest.mark.parametrize("clubs", [4, 16])
def test_the_rank_follows_the_number_of_tastes(clubs):
    data, rng = generated(900, 200, 40), np.random.default_rng(0)
    own = np.arange(900)[:, None] % clubs == np.arange(200) % clubs
    table = sparse.csr_array(5.0 * (rng.random(own.shape) < np.where(own, 0.6, 0.02)))
    assert fit_picks(replace(data, by_user=Rows.of(table)), None, 0).rank in (clubs, 2 * clubs)


def test_groups_steer_picks_even_for_a_model_that_ignores_them():
    data = generated()
    served = Served(fit_model("baseline", data, BaselineSettings(), Run()).model, data)

    def horror_films(attributes):
        profile = served.scorer.profile(NO_PAST, attributes)
        rows = make_list(served.scorer, Shelves(80), Query(profile, 5)).rows
        return np.count_nonzero((served.scorer.model.items.keys[rows] - 1) % 4 == 2)

    assert horror_films({"club": "Horror"}) >= 4 > horror_films(None)
