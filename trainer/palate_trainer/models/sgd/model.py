"""`mf`, `svdpp` and `mf-mpc` (Pan and Ming): no context, one class of it, or a class a rating."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from palate.kernels.compile import Doubles, Floats
from palate.kernels.lanes import padded, width_of
from palate.model_settings import SgdSettings
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.models.baseline import fit_biases, noise_of
from palate_trainer.models.choosing import (
    FEWEST_TO_HOLD_OUT,
    Axis,
    Point,
    Validation,
    coordinate_search,
    starts,
    unset,
)
from palate_trainer.models.fit import RatingFit, require_sane, ridge_prior, width_for, with_bias
from palate_trainer.models.sgd.kernel import Parameters, epoch
from palate_trainer.run import Run

_MOST_CLASSES = 11
_RATE_DECAY = 0.9
# By then the learning rate has fallen so far that later epochs change no choice.
_EPOCHS_TO_CHOOSE = 20
_WORTH_A_THREAD = 300_000
_PENALTY = {"regularization": Axis(0.001, 3.16, 4)}
_FOLD_IN = {
    "fold_in_regularization": Axis(30, 3, 3),
    "bias_regularization": Axis(3, 2, 2),
}


@dataclass(frozen=True)
class Trained:
    """Everything that SGD learned, in the dataset's units. The user side is not served."""

    parameters: Parameters
    unexplained: Floats
    class_edges: Doubles
    learning_curve: list[float]


def class_edges(name: str, data: Dataset) -> Doubles:
    levels = data.levels
    if name != "mf-mpc":
        return np.empty(0)
    if len(levels.values) <= _MOST_CLASSES:
        return levels.edges
    fifths = np.searchsorted(np.cumsum(levels.counts), np.arange(1, 5) / 5 * data.size)
    return np.unique(levels.edges[np.minimum(fifths, len(levels.edges) - 1)])


def train(name: str, data: Dataset, settings: SgdSettings, run: Run) -> Trained:
    rng = np.random.default_rng(settings.seed)
    edges, rows = class_edges(name, data), data.standard(data.by_user)
    kinds = 0 if name == "mf" else len(edges) + 1
    classes = np.zeros(data.size, np.uint8)
    for edge in edges:
        classes += data.by_user.values > edge

    def start(*shape: int) -> Floats:
        return padded((rng.random((*shape, settings.factors), np.float32) - 0.5) * 0.01)

    def means(table: Rows) -> Floats:
        sums = np.add.reduceat(np.append(table.values, np.float32(0)), table.starts[:-1])
        return np.where(table.counts, sums / np.maximum(table.counts, 1), 0).astype(np.float32)

    parameters = Parameters(
        users=start(data.users),
        items=start(data.items),
        context=start(kinds, data.items),
        user_bias=means(rows),
        item_bias=means(data.standard(data.by_item)),
    )
    fitted = Trained(parameters, np.empty(data.size, np.float32), edges, learning_curve=[])
    for done in range(settings.epochs):
        squares = epoch(
            rng.permutation(data.users),
            rows,
            classes,
            parameters,
            fitted.unexplained,
            np.float32(settings.learning_rate * _RATE_DECAY**done),
            np.float32(settings.regularization),
            np.uint64(rng.integers(2**63)),
            width_of(parameters.users),
        )
        require_sane(squares / data.size)
        fitted.learning_curve.append(data.unit * (squares / data.size) ** 0.5)
        run.progress((done + 1) / settings.epochs)
    require_sane(parameters.items, parameters.context, parameters.item_bias)
    return fitted


def to_rating_fit(data: Dataset, fitted: Trained, settings: SgdSettings, noise: float) -> RatingFit:
    assert settings.fold_in_regularization and settings.bias_regularization
    # SGD penalises once a rating, which leaves the bias of a rarely rated item unshrunk.
    left = data.by_user._replace(values=fitted.unexplained)
    biases = fit_biases(data, settings.bias_regularization, left)
    width = width_for(settings.factors)
    return RatingFit(
        items=with_bias(fitted.parameters.items[:, : settings.factors], biases.items),
        prior_precision=ridge_prior(
            width, settings.fold_in_regularization, settings.bias_regularization
        ),
        centre=data.mean,
        unit=data.unit,
        noise=noise,
        context=with_bias(fitted.parameters.context[..., : settings.factors], 0),
        class_edges=fitted.class_edges,
        learning_curve=fitted.learning_curve,
    )


def fit(name: str, data: Dataset, settings: SgdSettings, run: Run) -> RatingFit:
    # SGD takes one thread, and does not depend on the fold-in. Another can choose that meanwhile.
    with ThreadPoolExecutor(1) as beside:
        choosing = beside.submit(_search, name, data, settings, Run())
        fitted = train(name, data, settings, run)
        chosen = choosing.result()
    settings = settings.model_copy(update=chosen)
    rating_fit = to_rating_fit(data, fitted, settings, noise_of(data, settings.sigma))
    return replace(rating_fit, chosen=chosen)


def choose(name: str, data: Dataset, settings: SgdSettings, run: Run) -> SgdSettings:
    if settings.regularization is not None and run.threads > 1 and data.size > _WORTH_A_THREAD:
        return settings  # `fit` chooses the rest.
    return settings.model_copy(update=_search(name, data, settings, run.quiet(0.5)))


def _search(name: str, data: Dataset, settings: SgdSettings, run: Run) -> Mapping[str, Any]:
    """Values for the unset settings: λ first, then the fold-in's."""
    penalty, fold_in = unset(settings, _PENALTY), unset(settings, _FOLD_IN)
    if not (penalty or fold_in) or data.size < FEWEST_TO_HOLD_OUT:
        return starts(penalty | fold_in)
    validation = Validation(data, settings.seed)
    brief = settings.model_copy(update={"epochs": min(settings.epochs, _EPOCHS_TO_CHOOSE)})

    @lru_cache(2)
    def trained(regularization: float) -> Trained:
        trial = brief.model_copy(update={"regularization": regularization})
        return train(name, validation.train, trial, run)

    def error(point: Point) -> float:
        trial = brief.model_copy(update=point)
        return validation.error(
            to_rating_fit(validation.train, trained(trial.regularization), trial, 1)
        )

    best = (
        coordinate_search(lambda point: error(starts(fold_in) | point), penalty) if penalty else {}
    )
    return best | coordinate_search(lambda point: error(best | point), fold_in)
