"""What every served model must do."""

from dataclasses import replace

import numpy as np
import pytest

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore
from palate.errors import InvalidInput
from palate.lists.path import make_list
from palate.lists.query import Query
from palate.registry import MODELS, SERVED_MODELS, parse_settings
from palate.scale import Scale
from palate.settings import Settings
from palate_trainer.evaluation.yardsticks import predict_user_mean
from palate_trainer.fitting import family_of
from palate_trainer.numerics.measures import rmse
from palate_trainer.ranking.course import fit_whole
from palate_trainer.run import Run
from palate_trainer.served import Served
from tests.support import generated, hidden_tastes

pytestmark = pytest.mark.parametrize("name", SERVED_MODELS)


def fit(name, data, threads=1, **params):
    quick = {"epochs": 40} if name == "bayes" else {}
    return fit_whole(name, data, parse_settings(name, quick | params), Run(threads))


def split(data):
    return data.split(np.random.default_rng(0).random(data.size) < 0.2)


def with_values(data, values, scale):
    return replace(data, by_user=data.by_user._replace(values=np.float32(values)), scale=scale)


def top(served, user, count):
    rows = make_list(served.scorer, served.shelves, Query(served.profile(user), count)).rows
    return served.scorer.model.items.keys[rows] - 1


def assert_serves(model, data):
    served = Served(model, data)
    everything = np.arange(served.scorer.size, dtype=np.int32)
    for profile in (served.profile(0), served.profile(data.users - 1), served.scorer.stranger):
        rating, like = (served.scorer.predict(profile, everything)[n] for n in ("rating", "like"))
        assert ((data.scale.low <= rating) & (rating <= data.scale.high)).all()
        assert ((like > 0) & (like < 1)).all()
    assert len(set(top(served, 0, data.items))) == data.items - data.by_user.counts[0]
    return served


@pytest.mark.parametrize(
    ("low", "high", "jitter"), [(1, 5, 0), (-10, 10, 0.4), (0, 1e4, 0.4), (-0.02, -0.01, 0)]
)
def test_it_beats_the_user_mean_on_any_scale(name, low, high, jitter):
    data = generated()
    stars = data.by_user.values + np.random.default_rng(0).uniform(-jitter, jitter, data.size)
    values = low + (np.clip(stars, 1, 5) - 1) / 4 * (high - low)
    train, test = split(with_values(data, values, Scale(low, high)))
    predicted = assert_serves(fit(name, train).model, train).predict(test)["rating"]
    learns_taste = name not in ("baseline", "mf", "svdpp")
    allowed = rmse(predict_user_mean(train, test), test.values) * (0.8 if learns_taste else 0.99)
    assert rmse(predicted, test.values) < allowed


def test_it_learns_tastes_that_no_bias_or_metadata_shows(name):
    train, test = split(hidden_tastes())
    error, of_biases = (
        rmse(Served(fit(each, train).model, train).predict(test)["rating"], test.values)
        for each in (name, "baseline")
    )
    assert (error < 0.7 * of_biases) == (name != "baseline")


def test_it_learns_the_biases_of_users_and_items(name):
    data, rng = hidden_tastes(), np.random.default_rng(0)
    of_user, of_item = (rng.uniform(-0.8, 0.8, size) for size in (data.users, data.items))
    exact = 3 + of_user[data.by_user.row_of_each()] + of_item[data.by_user.columns]
    train, test = split(with_values(data, exact + rng.uniform(-0.3, 0.3, data.size), data.scale))
    assert rmse(Served(fit(name, train).model, train).predict(test)["rating"], test.values) < 0.2


@pytest.mark.parametrize("size", [1, 3, 60])
def test_tiny_data(name, size):
    data = generated()
    keep = np.isin(np.arange(data.size), np.arange(size) * 75 + 1)
    tiny = replace(data.split(~keep)[0], attributes=[{"club": "one"}] * data.users)
    if MODELS[name].needs_attributes and size < 5:
        with pytest.raises(InvalidInput, match="five users"):
            fit(name, tiny)
    else:
        assert_serves(fit(name, tiny).model, tiny)


def test_one_rating_value_only(name):
    data = with_values(generated(), np.full(5000, 4), Scale(1, 5))
    served = assert_serves(fit(name, data).model, data)
    assert served.predict(data.by_user)["rating"] == pytest.approx(4, abs=0.05)
    assert np.mean(top(served, 1, 3) % 4 == 1) > 0.6


def test_metadata_is_needed_only_by_the_models_named_for_it(name):
    bare = replace(
        generated(), attributes=[{"name": f"n{n}"} for n in range(200)], genres=[[]] * 80
    )
    if MODELS[name].needs_attributes or MODELS[name].needs_genres:
        with pytest.raises(InvalidInput, match=r"palate import FILE --kind (users|items)"):
            fit(name, bare)
    else:
        assert_serves(fit(name, bare).model, bare)


def test_the_seed_alone_decides_the_result(name):
    data = generated(900, 200, 40)
    params = {"epochs": 6} if name != "baseline" else {}
    first = fit(name, data, 1, **params).model.to_artefact({}).arrays
    for threads in (2, 5):
        again = fit(name, data, threads, **params).model.to_artefact({}).arrays
        assert all(np.array_equal(first[key], again[key]) for key in first)
    other = fit(name, data, seed=1, **params).model
    assert not np.array_equal(first["picks.vectors"], other.picks.vectors)


def test_resolved_settings_leave_nothing_to_choose(name):
    settings = fit(name, generated()).settings
    assert family_of(name).choose(name, generated(), settings, Run()) == settings
    assert parse_settings(name, settings.model_dump()) == settings


def test_save_and_load(name, tmp_path):
    train, test = split(generated())
    model, store = fit(name, train).model, ArtefactStore(Settings(home=tmp_path))
    loaded = Model.from_artefact(store.read("v", store.write("v", model.to_artefact({}))))
    assert np.array_equal(Served(loaded, train).predict(test), Served(model, train).predict(test))
    files = list((tmp_path / "artefacts/v").iterdir())
    assert {file.suffix for file in files} == {".npy", ".json"}
    assert not any(b"example.com" in file.read_bytes() for file in files)
    assert not any(train.users in array.shape for array in loaded.to_artefact({}).arrays.values())
