"""Fit any served model by name: choose its unset settings, fit it, and add the pick model."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol, cast

import numpy as np
from threadpoolctl import threadpool_limits

from palate.artefacts.model import Model
from palate.errors import FitFailed, InvalidInput, TooLarge
from palate.model_settings import LinearSettings, ModelSettings, ServedSettings
from palate.registry import MODELS
from palate_trainer.assembly import assemble
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.grouping import learn_groupings
from palate_trainer.models.calibration import calibrate
from palate_trainer.models.choosing import FEWEST_TO_HOLD_OUT, Validation
from palate_trainer.models.fit import RatingFit
from palate_trainer.run import Run
from palate_trainer.signals.picks import fit_picks

MOST_PARAMETERS = 2**28
_TO_CALIBRATE = 30_000


class Family(Protocol):
    """A module or package in `models`. `choose` fills in the settings that were left unset."""

    def choose(self, name: str, data: Dataset, settings: Any, run: Run) -> ServedSettings: ...
    def fit(self, name: str, data: Dataset, settings: Any, run: Run) -> RatingFit: ...


def family_of(name: str) -> Family:
    return cast(Family, import_module(f"palate_trainer.models.{MODELS[name].family}"))


@dataclass(frozen=True)
class Fit:
    model: Model
    settings: ServedSettings
    """With nothing left to choose."""
    learning_curve: list[float]
    notes: list[str]
    seconds: float
    """For the rating model at those settings."""
    total_seconds: float
    """With the choice of settings and the pick model."""


def check_fit(name: str, data: Dataset, settings: ModelSettings) -> None:
    """Refuse at once a fit that lacks its metadata, or that would not fit in memory."""
    asked = getattr(settings, "groupings", None)
    if MODELS[name].needs_attributes and not learn_groupings(data.rater_attributes, asked, True):
        raise InvalidInput(
            f"{name} needs user attributes that at least five users share. Import them with "
            "`palate import FILE --kind users`, or choose another model."
        )
    if MODELS[name].needs_genres and not any(data.genres):
        raise InvalidInput(
            f"{name} needs item genres. Import them with `palate import FILE --kind items`, "
            "or choose another model."
        )
    rows = data.users + data.items * (3 if name != "mf-mpc" else 1 + min(len(data.levels[0]), 11))
    for setting in ("factors", "pick_factors"):
        if (asked := getattr(settings, setting, None) or 0) > 32 and asked * rows > MOST_PARAMETERS:
            most = max(32, MOST_PARAMETERS // rows)
            raise TooLarge(f"With this many users and items, {setting} can be at most {most}.")


def fit_model(name: str, data: Dataset, settings: ModelSettings, run: Run) -> Fit:
    assert isinstance(settings, ServedSettings)
    started = time.perf_counter()
    # Our own threads share the work; BLAS threads would also make sums depend on their number.
    with threadpool_limits(1), ThreadPoolExecutor(1, "palate-picks") as beside:
        picking = beside.submit(fit_picks, data, settings.pick_factors, settings.seed)
        if run.threads == 1:
            picking.result()
        rating_fit, settings, seconds = _fit_ratings(name, data, settings, run)
        if not rating_fit.groupings:
            # Groups tell what people pick even to a model that does not use them for ratings.
            groupings = learn_groupings(data.picker_attributes, settings.groupings, False)
            rating_fit = replace(rating_fit, groupings=groupings, group_effects=None)
        picks = picking.result()
        model = assemble(data, rating_fit, picks)
    if not model.is_finite():
        raise FitFailed("The fit gave numbers that are not finite. Leave the settings unset.")
    return Fit(
        model=model,
        settings=settings.model_copy(update={"pick_factors": picks.rank}),
        learning_curve=rating_fit.learning_curve,
        notes=rating_fit.notes,
        seconds=seconds,
        total_seconds=time.perf_counter() - started,
    )


def _fit_ratings(
    name: str, data: Dataset, settings: ServedSettings, run: Run
) -> tuple[RatingFit, ServedSettings, float]:
    """With the settings as resolved, and the seconds that the fit took at those."""
    if not data.size:
        return RatingFit.blank(data.items), settings, 0.0
    family, choosing = family_of(name), 0.02 if name == "bayes" else 0.5
    settings = family.choose(name, data, settings, run.part(0, choosing))
    started = time.perf_counter()
    rating_fit = family.fit(name, data, settings, run.part(choosing, 0.98))
    seconds = time.perf_counter() - started
    settings = settings.model_copy(update=rating_fit.chosen)
    if isinstance(settings, LinearSettings) and settings.sigma is None:
        curves = _calibration(name, data, settings, run.quiet(0.98))
        settings = settings.model_copy(update={"calibration": curves})
        rating_fit = replace(rating_fit, calibration=np.array(curves).reshape(-1, 2))
    return rating_fit, settings, seconds


def _calibration(
    name: str, data: Dataset, settings: LinearSettings, run: Run
) -> list[tuple[float, float]]:
    edges = data.levels.edges
    if settings.calibration and len(settings.calibration) == len(edges):
        return settings.calibration
    if data.size < FEWEST_TO_HOLD_OUT or not len(edges):
        return []
    validation = Validation(data, settings.seed, _TO_CALIBRATE)
    predicted = validation.predict(family_of(name).fit(name, validation.train, settings, run))
    return calibrate(predicted, validation.test.values, edges)
