"""The blind compressive sensing models: dense user vectors, sparse item vectors, and metadata."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats, Ints
from palate.model_settings import BaselineSettings, BcsSettings
from palate.registry import MODELS
from palate.signals.groups import Grouping
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.data.grouping import group_of_each, learn_groupings, relative_to_rest
from palate_trainer.data.tags import tag_features
from palate_trainer.models import baseline
from palate_trainer.models.bcs.solver import Genres, Penalties, Solver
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
from palate_trainer.run import Run

# Only λ_u·λ_m² and η/λ_u matter, so the users' whole ridge can stay at one value.
_USER_RIDGE = 30.0
_WARM_EPOCHS = 4
_WARM_RIDGE = 15.0


def groupings_for(name: str, data: Dataset, settings: BcsSettings) -> list[Grouping]:
    if not MODELS[name].needs_attributes:
        return []
    return learn_groupings(data.rater_attributes, settings.groupings, prefer_paper=True)


def genres_for(data: Dataset, weighting: str) -> Genres:
    rated = data.by_item.counts > 0
    # Items without a genre share a group of their own.
    _, members = tag_features([genres or [""] for genres in data.genres])
    if weighting == "printed":
        return Genres(members, np.ones(members.shape[1]))
    shares = sparse.csr_array(sparse.diags_array(1 / members.sum(axis=1)) @ members)
    return Genres(shares, np.sqrt(np.maximum(rated @ shares, 1e-6)))


class _Problem:
    """What stays the same while penalties are tried."""

    def __init__(self, name: str, data: Dataset, settings: BcsSettings) -> None:
        assert settings.bias_regularization is not None
        self._data = data
        self._biases = biases = baseline.fit_biases(data, settings.bias_regularization)
        self._by_user = _residuals(data.standard(data.by_user), biases.users, biases.items)
        self._by_item = _residuals(data.standard(data.by_item), biases.items, biases.users)
        self.groupings = groupings_for(name, data, settings)
        self._groups: list[Ints] = [group_of_each(g, data.rater_attributes) for g in self.groupings]
        self._genres = (
            genres_for(data, settings.genre_weights) if MODELS[name].needs_genres else None
        )

    def solver(self, settings: BcsSettings, threads: int) -> Solver:
        assert settings.lambda_u is not None and settings.regularization is not None
        rng = np.random.default_rng(settings.seed)
        start = 0.3 * rng.standard_normal((self._data.items, settings.factors))
        penalties = Penalties(settings.lambda_u, settings.eta or 0, settings.regularization)
        return Solver(
            self._by_user, self._by_item, self._groups, self._genres, penalties, start, threads
        )

    def solve(self, settings: BcsSettings, run: Run) -> RatingFit:
        assert settings.epochs
        solver, curve = self.solver(settings, run.threads), []
        warm = min(_WARM_EPOCHS, settings.epochs // 2)
        # A ridge of λ_m² scales as the real penalty does, up to a strength that spares factors.
        strongest = _WARM_RIDGE * _USER_RIDGE / solver.user_ridge
        warm_ridge = min(max((settings.regularization or 0) ** 2 / 2, 1e-3), strongest)
        for done in range(settings.epochs):
            solver.user_step()
            if done < warm:
                solver.warm_item_step(warm_ridge)
            else:
                solver.item_step()
                if (settings.epochs - done) % 4 == 1:
                    solver.zero_faded_genres()
            if done >= warm - 1:
                solver.balance()
            curve.append(self._data.unit * (solver.squared_error / self._data.size) ** 0.5)
            run.progress((done + 1) / settings.epochs)
        return self._rating_fit(solver, settings, curve)

    def _rating_fit(self, solver: Solver, settings: BcsSettings, curve: list[float]) -> RatingFit:
        factors = solver.items[:, : settings.factors]
        items = with_bias(factors, self._biases.items)
        require_sane(curve[-1] / self._data.unit, self._biases.items)
        shift, effects = np.zeros(items.shape[1], np.float32), [items[:0]]
        for grouping, group, means in zip(
            self.groupings, self._groups, solver.group_means(), strict=True
        ):
            sizes = np.bincount(group[self._by_user.counts > 0], minlength=len(grouping.groups) + 1)
            means = np.pad(means[:, : settings.factors], ((0, len(sizes) - len(means)), (0, 0)))
            pulled: Floats = with_bias(means * (settings.eta or 0) / solver.user_ridge, 0)
            rest, differences = relative_to_rest(pulled, sizes)
            shift += rest
            effects.append(differences)
        zeros = float(np.mean(factors[self._by_item.counts > 0] == 0))
        note = f"{zeros:.1%} of the item matrix is zero."
        if zeros == 1:
            note = "The item matrix is all zeros, so only the biases predict."
        return RatingFit(
            items=items,
            prior_precision=_fold_in_prior(settings),
            centre=self._data.mean,
            unit=self._data.unit,
            noise=baseline.noise_of(self._data, settings.sigma, self._biases),
            prior_mean=shift,
            groupings=self.groupings,
            group_effects=np.concatenate(effects),
            learning_curve=curve,
            notes=[note],
        )


def _fold_in_prior(settings: BcsSettings) -> Floats:
    """Stronger than the solver's own ridge: sparse item vectors fit their raters too well."""
    assert settings.fold_in_regularization and settings.bias_regularization
    width = width_for(settings.factors)
    return ridge_prior(width, settings.fold_in_regularization, settings.bias_regularization)


def _residuals(rows: Rows, own: Floats, other: Floats) -> Rows:
    return rows._replace(values=rows.values - np.repeat(own, rows.counts) - other[rows.columns])


def fit(name: str, data: Dataset, settings: BcsSettings, run: Run) -> RatingFit:
    return _Problem(name, data, settings).solve(settings, run)


def choose(name: str, data: Dataset, settings: BcsSettings, run: Run) -> BcsSettings:
    if settings.bias_regularization is None:
        biases = baseline.choose(name, data, BaselineSettings(seed=settings.seed), run.quiet(0))
        settings = settings.model_copy(update={"bias_regularization": biases.regularization})
    # Under L1, stopping early is itself a penalty. Genres' factors need longer to fade to zero.
    epochs = settings.epochs or (30 if MODELS[name].needs_genres else 12)
    settings = settings.model_copy(update={"epochs": epochs})
    groupings = len(groupings_for(name, data, settings))
    strength, caution = (2.5, 1.5) if MODELS[name].needs_genres else (4, 4)
    if MODELS[name].needs_genres and settings.genre_weights == "printed":
        strength *= 10
    ridge = settings.lambda_u or _USER_RIDGE
    axes = {"regularization": Axis(round(strength * (_USER_RIDGE / ridge) ** 0.5, 3), 1.3, 8)}
    if groupings:
        axes["eta"] = Axis(1, 3, 2)
    axes = unset(settings, axes)
    # With the penalties given, the fold-in takes its usual strength and nothing is held out.
    searching = bool(axes) and data.size >= FEWEST_TO_HOLD_OUT
    whole_ridge = ridge + (settings.eta or 0) * groupings
    axes |= unset(settings, {"fold_in_regularization": Axis(caution * whole_ridge, 1.6, 3)})

    def at(point: Point) -> BcsSettings:
        """Along its axis, `eta` is the groups' pull as a multiple of λ_u."""
        ratio = point.get("eta", 0)
        lambda_u = settings.lambda_u or round(_USER_RIDGE / (1 + ratio), 4)
        eta = round(ratio * lambda_u / groupings, 4) if ratio else settings.eta or 0
        return settings.model_copy(update={**point, "lambda_u": lambda_u, "eta": eta})

    if not searching:
        return at(starts(axes))
    validation = Validation(data, settings.seed, most=20_000)
    problem = _Problem(name, validation.train, settings)

    @lru_cache(8)
    def solved(**penalties: float) -> RatingFit:
        return problem.solve(at(starts(axes) | penalties), run.quiet(0.5))

    def error(point: Point) -> float:
        rating_fit = solved(
            **{key: point[key] for key in ("regularization", "eta") if key in point}
        )
        return validation.error(replace(rating_fit, prior_precision=_fold_in_prior(at(point))))

    return at(coordinate_search(error, axes))
