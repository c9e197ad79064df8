import numpy as np
import pytest

from palate.errors import FitFailed
from palate.kernels.lanes import padded
from palate.model_settings import SgdSettings
from palate_trainer.assembly import assemble
from palate_trainer.fitting import fit_model
from palate_trainer.models.sgd import model as sgd
from palate_trainer.models.sgd.kernel import Parameters, epoch
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served
from palate_trainer.signals.picks import Picks
from tests.support import generated
from tests.trainer.models.printed_mpc import Printed

KINDS = {"mf": 0, "svdpp": 1, "mf-mpc": 5}
NAMES = Parameters._fields


def printed(name, data, parameters, penalty):
    rows = data.standard(data.by_user)
    kind_of = {
        "mf": None,
        "svdpp": lambda _: 0,
        "mf-mpc": lambda r: round(r * data.unit + data.mean) - 1,
    }[name]
    ratings = list(zip(rows.row_of_each(), rows.columns, rows.values.tolist(), strict=True))
    return Printed(ratings, kind_of, {key: parameters[key] for key in NAMES}, penalty)


def random_parameters(name, data):
    rng = np.random.default_rng(0)
    shapes = [(data.users, 3), (data.items, 3), (KINDS[name], data.items, 3)]
    tables = [padded(rng.normal(0, 0.4, shape)) for shape in shapes]
    biases = [np.float32(rng.normal(0, 0.3, size)) for size in (data.users, data.items)]
    return dict(zip(NAMES, tables + biases, strict=True))


def test_the_printed_gradients_match_finite_differences():
    data = generated(12, 16, 8)
    plain = printed("mf-mpc", data, random_parameters("mf-mpc", data), 0.1)
    rng = np.random.default_rng(0)
    for rating in plain.ratings[::7]:
        for name, at, gradient in plain.gradients(*rating):
            direction = rng.normal(size=np.shape(gradient))
            losses = []
            for step in (1e-6, -2e-6, 1e-6):
                plain.parameters[name][at] += step * direction
                losses.append(plain.loss(*rating))
            slope = (losses[0] - losses[1]) / 2e-6
            assert slope == pytest.approx(np.sum(gradient * direction), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("name", KINDS)
def test_a_small_step_of_the_kernel_is_the_printed_gradient(name):
    data, rate = generated(12, 16, 8), 1e-4
    before, after = random_parameters(name, data), random_parameters(name, data)
    plain = printed(name, data, before, 0.5)
    plain.epoch(rate, np.random.default_rng(0))
    classes = np.uint8((data.by_user.values - 1) * (name == "mf-mpc"))
    rows, numbers = data.standard(data.by_user), (np.float32(rate), np.float32(0.5), np.uint64(1))
    epoch(
        np.arange(data.users),
        rows,
        classes,
        Parameters(**after),
        np.empty(data.size, np.float32),
        *numbers,
        (0,),
    )
    for key in NAMES:
        expected = (plain.parameters[key] - before[key]) / rate
        assert (after[key] - before[key]) / rate == pytest.approx(expected, abs=0.04, rel=0.01)


def test_a_whole_fit_ends_where_the_printed_algorithm_does():
    train, test = generated(80, 32, 16).split(np.arange(80 * 16) % 5 == 0)
    settings = SgdSettings(factors=4, epochs=20, learning_rate=0.05, regularization=0.01)
    start = sgd.train("mf-mpc", train, settings.model_copy(update={"epochs": 0}), Run())
    plain, rng = (
        printed("mf-mpc", train, start.parameters._asdict(), 0.01),
        np.random.default_rng(0),
    )
    for done in range(settings.epochs):
        plain.epoch(0.05 * 0.9**done, rng)
    fitted = sgd.train("mf-mpc", train, settings, Run())
    fast = printed("mf-mpc", train, fitted.parameters._asdict(), 0.01)
    pairs = list(zip(test.row_of_each(), test.columns, strict=True))
    ours, theirs = (
        np.array([m.predict(*pair) for pair in pairs]) + train.mean for m in (fast, plain)
    )
    assert rmse(theirs, test.values) < 0.8 * test.values.std()
    assert rmse(ours, test.values) == pytest.approx(rmse(theirs, test.values), abs=0.02)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_folded_in_users_are_as_good_as_trained_ones():
    train, test = generated().split(np.arange(5000) % 5 == 0)
    settings = sgd.choose("mf-mpc", train, SgdSettings(), Run())
    fitted = sgd.train("mf-mpc", train, settings, Run())
    plain = printed("mf-mpc", train, fitted.parameters._asdict(), 0)
    pairs = zip(test.row_of_each(), test.columns, strict=True)
    trained = np.clip([plain.predict(*pair) + train.mean for pair in pairs], 1, 5)
    model = assemble(train, sgd.to_rating_fit(train, fitted, settings, 1), Picks.none(train.items))
    folded = Served(model, train).predict(test)["rating"]
    assert rmse(folded, test.values) < rmse(trained, test.values) + 0.005
    assert np.corrcoef(folded, trained)[0, 1] > 0.95


def test_a_diverging_fit_fails():
    with pytest.raises(FitFailed, match="diverged"):
        sgd.train("mf-mpc", generated(), SgdSettings(learning_rate=5, regularization=0), Run())


@pytest.mark.parametrize("name", ["svdpp", "mf-mpc"])
def test_context_alone_predicts_when_the_users_own_vector_is_held_at_zero(name):
    train, test = generated().split(np.arange(5000) % 5 == 0)
    settings = SgdSettings(learning_rate=0.05, regularization=0.01, fold_in_regularization=1e9)
    predicted = Served(fit_model(name, train, settings, Run()).model, train).predict(test)
    assert rmse(predicted["rating"], test.values) < 0.75 * test.values.std()
