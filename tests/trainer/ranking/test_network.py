import numpy as np
import pytest

from palate.lists.ranker import SCALING, Ranker, standardise
from palate_trainer.ranking.network import _gradient, side_by_side


def test_the_gradient_is_that_of_the_softmax_loss():
    rng, scaling = np.random.default_rng(0), np.array([(1, -9, 9, 0, 1)] * 3, SCALING)
    features, gains = rng.normal(size=(4, 3, 6)).astype("f4"), np.float32([[1, 0, 0, 1, 0, -1]] * 4)

    def ranker(weights):
        hidden, *rest = np.split(weights, [6, 8, 10])
        return Ranker(list("abc"), scaling, hidden.reshape(2, 3), *rest, False)

    def loss(weights):
        scores = np.float64(ranker(weights).score(side_by_side(features))).reshape(4, 6)[:, :5]
        return np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[:, [0, 3]].mean(axis=1))

    weights = rng.normal(size=13).astype("f4")
    exact = [
        (loss(weights + step) - loss(weights - step)) / 2e-3
        for step in np.eye(13, dtype="f4") * 1e-3
    ]
    assert _gradient(ranker(weights), features, gains) == pytest.approx(exact, abs=2e-3)


def test_features_are_compressed_and_held_to_their_range():
    values = np.float32([[-1e6, -3, 0, 0.5, 3, 100, 1e6]])
    expected = np.clip(np.sign(values) * np.log2(1 + abs(values) * 2), -5, 10)
    assert standardise(values, np.array([(2, -5, 10, 1, 3)], SCALING)) / 3 + 1 == pytest.approx(
        expected, abs=0.09
    )


def test_a_ranker_ignores_features_that_came_after_it():
    scaling, ones = np.array([(1, -9, 9, 0, 1), (2, -9, 9, 0, 3)], SCALING), np.ones(1, "f4")
    old = Ranker(["a", "b"], scaling, np.float32([[1, -2]]), ones, ones, np.float32([3, 4]), False)
    features = np.random.default_rng(0).normal(size=(3, 5)).astype("f4")
    assert old.for_features(["b", "new", "a"]).score(features) == pytest.approx(
        old.score(features[[2, 0]])
    )


@pytest.mark.parametrize("candidates", [0, 1, 8, 21])
def test_the_compiled_network_equals_its_formula(candidates):
    rng = np.random.default_rng(candidates)
    shapes = (19, 5), 19, 19, 5, (5, candidates)
    hidden, biases, output, direct, inputs = (rng.standard_normal(s, np.float32) for s in shapes)
    ranker = Ranker(list("abcde"), np.zeros(5, SCALING), hidden, biases, output, direct, False)
    layer, wanted = (
        np.empty((19, candidates), np.float32),
        (hidden @ inputs + biases[:, None]).clip(0),
    )
    assert ranker.forward(inputs, layer) == pytest.approx(
        output @ wanted + direct @ inputs, abs=1e-4
    )
    assert layer == pytest.approx(wanted, abs=1e-4)
