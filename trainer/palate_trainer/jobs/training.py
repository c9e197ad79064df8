"""One training: score on held-out ratings, then refit on all of them."""

from dataclasses import dataclass

import numpy as np

from palate.artefacts.model import Model
from palate.contract.admin import DataCounts, VersionSummary
from palate.job_requests import TrainRequest
from palate.model_settings import BaselineSettings, ModelSettings
from palate.progress import Progress
from palate.registry import parse_settings
from palate.store import Database
from palate.store.training import read_snapshot
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.loading import to_dataset
from palate_trainer.evaluation.scoring import Scores, score_served
from palate_trainer.fitting import check_fit, fit_model
from palate_trainer.models.choosing import FEWEST_TO_HOLD_OUT, hold_out
from palate_trainer.numerics.measures import rmse
from palate_trainer.run import Run
from palate_trainer.served import Served

_MOST_HELD_OUT = 200_000
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Candidate:
    model: Model
    summary: VersionSummary
    objection: str | None
    """Why it should not replace a live model."""
    instance: str
    """Of the store that it was trained from."""


def train(db: Database, request: TrainRequest, threads: int, progress: Progress) -> Candidate:
    run = Run(threads, progress)
    snapshot = read_snapshot(db, progress)
    state, data = snapshot.state, to_dataset(snapshot)
    del snapshot
    settings = parse_settings(request.model, request.params)
    check_fit(request.model, data, settings)

    metrics = objection = None
    evaluating = request.evaluate and data.size >= FEWEST_TO_HOLD_OUT
    if evaluating:
        step = run.part(0.03, 0.55, f"Scoring {request.model} on held-out ratings")
        settings, metrics, objection = _try_out(request.model, data, settings, step)
    step = run.part(0.55 if evaluating else 0.03, 0.98, f"Fitting {request.model}")
    fit = fit_model(request.model, data, settings, step)
    notes = list(fit.notes)
    if request.evaluate and not evaluating:
        notes.append(f"Not scored: that takes at least {FEWEST_TO_HOLD_OUT} ratings.")
    described_items = sum(
        title is not None or bool(genres)
        for title, genres in zip(data.titles, data.genres, strict=True)
    )
    if not described_items:
        notes.append("No item had a title or genres. Import them to help with new and rare items.")
    summary = VersionSummary(
        model=request.model,
        params=request.params,
        settings=fit.settings.model_dump(),
        seed=fit.settings.seed,
        data=DataCounts(
            ratings=data.size,
            users=fit.model.picks.users,
            items=data.items,
            revision=state.revision,
            ratings_written=state.ratings_written,
            metadata_written=state.metadata_written,
            described_users=sum(map(bool, data.attributes)),
            described_items=described_items,
        ),
        metrics=metrics,
        learning_curve=fit.learning_curve[:: -(-len(fit.learning_curve) // _CURVE_POINTS)],
        notes=notes,
        fit_seconds=fit.seconds,
        total_seconds=fit.total_seconds,
    )
    run.part(0.98, 1, "Saving")
    return Candidate(fit.model, summary, objection, state.instance)


def _try_out(
    name: str, data: Dataset, settings: ModelSettings, run: Run
) -> tuple[ModelSettings, Scores, str | None]:
    """The settings as chosen, the scores, and an objection if `baseline` is clearly better."""
    rest, test = data.split(hold_out(data, settings.seed, _MOST_HELD_OUT))
    fit = fit_model(name, rest, settings, run.part(0, 0.9))
    scores, predicted = score_served(Served(fit.model, rest), rest, test)

    simple = fit_model("baseline", rest, BaselineSettings(pick_factors=1), run.part(0.95, 1))
    yardstick = Served(simple.model, rest).predict(test)["rating"]
    scores["baseline_rmse"] = rmse(yardstick, test.values)
    excess = (predicted - test.values) ** 2 - (yardstick - test.values) ** 2
    beyond_chance = excess.mean() > 2 * excess.std() / np.sqrt(len(excess))
    margin = 0.01 * max(scores["baseline_rmse"], data.unit)
    objection = None
    if beyond_chance and scores["rmse"] > scores["baseline_rmse"] + margin:
        objection = (
            f"Its RMSE of {scores['rmse']:.4f} is clearly worse than baseline's "
            f"{scores['baseline_rmse']:.4f} on the same held-out ratings."
        )
    return fit.settings, scores, objection
