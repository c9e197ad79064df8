"""Fit any served model by name: choose its unset settings, fit it, and add the pick model."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from palate.errors import FitFailed, InvalidInput, TooLarge
from palate.model_settings import NEEDS_ATTRIBUTES, NEEDS_GENRES, ModelSettings, ServedSettings
from palate.scoring.model import Model
from trainer.models import baseline, bayes, bcs, sgd
from trainer.models.assembly import assemble
from trainer.models.dataset import Dataset
from trainer.models.grouping import learn_groupings
from trainer.models.picks import fit_picks
from trainer.models.taste import Run, Taste

MOST_PARAMETERS = 2**28


class Method(NamedTuple):
    choose: Callable[[Dataset, Any, Run], ServedSettings]
    fit: Callable[[Dataset, Any, Run], Taste]


METHODS = {
    "bayes": Method(bayes.choose, bayes.fit),
    "baseline": Method(baseline.choose, baseline.fit),
    **{
        name: Method(partial(sgd.choose, name), partial(sgd.fit, name))
        for name in ("mf", "svdpp", "mf-mpc")
    },
    **{
        name: Method(partial(bcs.choose, name), partial(bcs.fit, name))
        for name in ("bcs", "bcs-user", "bcs-item", "bcs-user-item")
    },
}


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
    if name in NEEDS_ATTRIBUTES and not learn_groupings(data.rater_attributes, asked, True):
        raise InvalidInput(
            f"{name} needs user attributes that at least five users share. Import them with "
            "`palate import FILE --kind users`, or choose another model."
        )
    if name in NEEDS_GENRES and not any(data.genres):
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
    started, method = time.perf_counter(), METHODS[name]
    check_fit(name, data, settings)
    # Our own threads share the work; BLAS threads would also make sums depend on their number.
    with threadpool_limits(1), ThreadPoolExecutor(1, "palate-picks") as beside:
        picking = beside.submit(fit_picks, data, settings.pick_factors, settings.seed)
        if run.threads == 1:
            picking.result()
        choosing = 0.02 if name == "bayes" else 0.5
        settings = method.choose(data, settings, run.part(0, choosing))
        fit_started = time.perf_counter()
        taste = method.fit(data, settings, run.part(choosing, 0.98))
        seconds = time.perf_counter() - fit_started
        if not taste.groupings:
            # Groups tell what people pick even to a model that does not use them for ratings.
            groupings = learn_groupings(data.rater_attributes, settings.groupings, False)
            taste = replace(taste, groupings=groupings, group_effects=None)
        picks = picking.result()
        model = assemble(data, taste, picks)
    if not model.is_finite():
        raise FitFailed("The fit gave numbers that are not finite. Leave the settings unset.")
    return Fit(
        model=model,
        settings=settings.model_copy(update={**taste.chosen, "pick_factors": picks.rank}),
        learning_curve=taste.learning_curve,
        notes=taste.notes,
        seconds=seconds,
        total_seconds=time.perf_counter() - started,
    )
