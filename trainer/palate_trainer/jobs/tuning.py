"""Search a model's settings with Optuna, on ratings held out from the stored ones."""

import math
import time
from typing import Any

import optuna
from threadpoolctl import threadpool_limits

from palate.errors import FitFailed, InvalidInput, TooLarge
from palate.job_requests import TuneRequest
from palate.model_settings import BcsSettings, ModelSettings
from palate.progress import Progress
from palate.registry import MODELS, parse_settings
from palate.store import Database
from palate.store.training import read_snapshot
from palate_trainer.cluster import Runner
from palate_trainer.data.loading import to_dataset
from palate_trainer.fitting import check_fit, family_of
from palate_trainer.models.choosing import FEWEST_TO_HOLD_OUT, Validation
from palate_trainer.run import Run

_HELD_OUT = 100_000
_WHOLE = {"factors": (3, 63), "epochs": (10, 400)}
_SPREAD = {"regularization": 10, "learning_rate": 3, "eta": 10}
_SPREAD |= {"fold_in_regularization": 5, "bias_regularization": 4}

_Trial = tuple[str, ModelSettings, float]
"""The model, its settings, and the seconds that it may take."""


class _OutOfTime(Exception):
    pass


def tune(db: Database, request: TuneRequest, runner: Runner, progress: Progress) -> dict[str, Any]:
    """The first trial is the automatic choice and always finishes, so tuning never loses to it."""
    started = time.monotonic()
    data = to_dataset(read_snapshot(db, progress))
    fixed = parse_settings(request.model, request.params)
    check_fit(request.model, data, fixed)
    if data.size < FEWEST_TO_HOLD_OUT:
        raise InvalidInput(f"Tuning takes at least {FEWEST_TO_HOLD_OUT} ratings.")
    validation = Validation(data, fixed.seed, _HELD_OUT)
    step = progress.part(0, 0, "Trying the automatic settings")
    [(default_error, automatic)] = runner.map(
        _try, validation, [(request.model, fixed, math.inf)], step
    )
    if automatic is None:
        raise FitFailed("The fit diverged with the settings given. Leave more of them unset.")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=fixed.seed))
    space = _space(request, automatic)
    centre = {name: getattr(automatic, name) for name in space}
    study.add_trial(optuna.create_trial(params=centre, distributions=space, value=default_error))
    while space and len(study.trials) < request.trials:
        if (left := request.seconds - (time.monotonic() - started)) <= 0:
            break
        done = max(1 - left / request.seconds, len(study.trials) / request.trials)
        count = min(runner.slots, request.trials - len(study.trials))
        trials = [study.ask(space) for _ in range(count)]
        tasks = [(request.model, automatic.model_copy(update=t.params), left) for t in trials]
        results = runner.map(_try, validation, tasks, progress.part(done, done, "Searching"))
        for trial, (error, _) in zip(trials, results, strict=True):
            study.tell(trial, error)
    # BCS penalties mean something only together, so λ_u goes along with those that were searched.
    along = automatic.model_dump(include={"lambda_u"})
    return {
        "model": request.model,
        "params": {**along, **request.params, **study.best_params},
        "rmse": study.best_value,
        "default_rmse": default_error,
        "trials": sum(trial.value != math.inf for trial in study.trials),
    }


def _space(request: TuneRequest, automatic: ModelSettings) -> dict[str, Any]:
    """Ranges around the automatic choice, for each setting that was not given."""
    space: dict[str, Any] = {}
    for name, value in automatic.model_dump().items():
        if name in request.params or (name == "eta" and not MODELS[request.model].needs_attributes):
            continue
        if name in _WHOLE:
            low, high = _WHOLE[name]
            space[name] = optuna.distributions.IntDistribution(low, min(high, 4 * value), log=True)
        elif name in _SPREAD and value:
            spread = 2.5 if isinstance(automatic, BcsSettings) and name == "regularization" else 0
            spread = spread or _SPREAD[name]
            space[name] = optuna.distributions.FloatDistribution(
                value / spread, value * spread, log=True
            )
    return space


def _try(validation: Validation, trial: _Trial, run: Run) -> tuple[float, ModelSettings | None]:
    name, settings, seconds = trial
    deadline = time.monotonic() + seconds

    def watch(_share: float, _stage: str) -> None:
        run.progress(0)
        if time.monotonic() > deadline:
            raise _OutOfTime

    timed, family = Run(run.threads, Progress(watch)), family_of(name)
    try:
        check_fit(name, validation.train, settings)
        with threadpool_limits(1):
            settings = family.choose(name, validation.train, settings, timed)
            rating_fit = family.fit(name, validation.train, settings, timed)
            return validation.error(rating_fit), settings.model_copy(update=rating_fit.chosen)
    except (FitFailed, TooLarge, _OutOfTime):
        return math.inf, None
