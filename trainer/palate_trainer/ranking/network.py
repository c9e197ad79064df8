"""Fit the ranker by Adam, to a softmax over each question's candidates."""

from collections.abc import Collection

import numpy as np

from palate.kernels.compile import Floats, Records
from palate.lists.ranker import SCALING, Ranker, standardise
from palate.signals.content import GENRE_FIT
from palate_trainer.ranking.lessons import Lessons
from palate_trainer.run import Run

_UNITS = 32
_BATCH = 32
_RATE = 0.01
_QUESTIONS_WORTH_THE_PRIOR = 10
_EPOCHS = 6
_START_BOOST = 4
_MOST_STEPS = 1_500
_SAMPLED_QUESTIONS = 1_500


def fit_ranker(
    lessons: Lessons, features: list[str], unused: Collection[str], seed: int, run: Run
) -> Ranker:
    rng = np.random.default_rng(seed)
    scaling = _scaling(lessons, features, rng)
    scaling["per_std"][[name in unused for name in features]] = 0
    shapes = [(_UNITS, len(features)), (_UNITS,), (_UNITS,), (len(features),)]
    # One vector for Adam, which the layers are views of.
    weights = np.zeros(sum(map(np.prod, shapes)), np.float32)
    parts = np.split(weights, np.cumsum([np.prod(shape) for shape in shapes[:-1]]))
    hidden, biases, output, direct = map(np.reshape, parts, shapes)
    hidden[:] = rng.normal(0, len(features) ** -0.5, hidden.shape)
    output[:] = rng.normal(0, 0.3 * _UNITS**-0.5, _UNITS)
    ranker = Ranker(features, scaling, hidden, biases, output, direct, needs_history=False)

    count = len(lessons.gains)
    # Visit starts are often few, and matter as much as all the other moments.
    starts = int(lessons.is_start.sum())
    chances = np.where(
        lessons.is_start, min((count - starts) / max(starts, 1), _START_BOOST) or 1, 1
    )
    steps = min(max(_EPOCHS * count // _BATCH, 200), _MOST_STEPS)
    batches = rng.choice(count, (steps, _BATCH), p=chances / chances.sum())
    decay = _QUESTIONS_WORTH_THE_PRIOR / count
    mean, square = np.zeros_like(weights), np.zeros_like(weights)
    for step, batch in enumerate(batches, 1):
        gradient = _gradient(ranker, lessons.features[batch], lessons.gains[batch])
        gradient += decay * weights
        mean += 0.1 * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        rate = _RATE * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        weights -= rate * mean / (np.sqrt(square) + 1e-8)
        if not step % 100:
            run.progress(step / steps)
    return ranker


def side_by_side(features: Floats) -> Floats:
    """Features × the candidates of all these questions."""
    return np.ascontiguousarray(features.transpose(1, 0, 2)).reshape(features.shape[1], -1)


def _scaling(lessons: Lessons, features: list[str], rng: np.random.Generator) -> Records:
    sample = side_by_side(
        lessons.features[rng.permutation(len(lessons.gains))[:_SAMPLED_QUESTIONS]]
    )
    scaling = np.zeros(len(sample), SCALING)
    scaling["per_typical"] = [
        1 / max(np.median(sizes), 1e-3 * sizes.mean()) if len(sizes := abs(own[own != 0])) else 0
        for own in sample[:, ::8]
    ]
    scaling["per_typical"][features.index(GENRE_FIT)] = 1  # Up to 1, nothing is compressed.
    scaling["low"], scaling["high"], scaling["per_std"] = -1e3, 1e3, 1
    compressed = standardise(sample, scaling)
    scaling["low"], scaling["high"] = compressed.min(axis=1), compressed.max(axis=1)
    spread = compressed.std(axis=1)
    scaling["mean"] = compressed.mean(axis=1)
    scaling["per_std"] = (spread > 1e-3) / np.maximum(spread, 0.1)
    return scaling


def _gradient(ranker: Ranker, features: Floats, gains: Floats) -> Floats:
    inputs = standardise(side_by_side(features), ranker.scaling)
    layer = np.empty((len(ranker.hidden), gains.size), np.float32)
    scores = ranker.forward(inputs, layer).reshape(gains.shape)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True)) * (gains >= 0)
    wanted = np.maximum(gains, 0)
    errors = chances / chances.sum(axis=1, keepdims=True) - wanted / wanted.sum(
        axis=1, keepdims=True
    )
    worth = wanted.max(axis=1, keepdims=True)
    errors = (errors * worth / worth.sum()).ravel()
    output = layer @ errors
    np.multiply(layer > 0, errors, out=layer)
    hidden = (layer @ inputs.T) * ranker.output[:, None]
    return np.concatenate(
        [hidden.ravel(), layer.sum(axis=1) * ranker.output, output, inputs @ errors]
    )
