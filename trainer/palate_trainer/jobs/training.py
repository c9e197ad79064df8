"""One training: score on held-out data, then refit on all of it."""

import logging
from dataclasses import dataclass
from functools import partial

from threadpoolctl import threadpool_limits

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore
from palate.contract.admin import DataCounts, VersionSummary
from palate.errors import PalateError
from palate.job_requests import TrainRequest
from palate.progress import Progress
from palate.registry import parse_settings
from palate.store import Database
from palate.store.imports.indexes import restore_indexes
from palate.store.jobs import LeaseLost
from palate.store.reports import put_accuracy
from palate.store.state import State, read_state
from palate.store.training import read_snapshot
from palate.store.versions import get_version
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.loading import to_dataset
from palate_trainer.evaluation.live import later_rows, score_live
from palate_trainer.evaluation.scoring import (
    MOST_RATINGS,
    Scores,
    baseline_predictions,
    score_model,
)
from palate_trainer.jobs.gate import rating_objection
from palate_trainer.jobs.heartbeat import Stopping
from palate_trainer.memory import rows_that_fit, usable_bytes
from palate_trainer.models.choosing import FEWEST_TO_HOLD_OUT
from palate_trainer.numerics.measures import rmse
from palate_trainer.ranking.course import Course, fit_whole
from palate_trainer.ranking.questions import Window
from palate_trainer.run import Run

log = logging.getLogger(__name__)
_QUESTIONS = 4_000
_CURVE_POINTS = 100


@dataclass(frozen=True)
class Candidate:
    model: Model
    summary: VersionSummary
    objection: str | None
    """Why it should not replace a live model."""
    instance: str
    """Of the store that it was trained from."""


def train(
    db: Database,
    request: TrainRequest,
    threads: int,
    progress: Progress,
    artefacts: ArtefactStore | None = None,
    megabytes: int | None = None,
) -> Candidate:
    """Given `artefacts`, it first scores the live version on what has arrived since."""
    run = Run(threads, progress)
    memory = megabytes * 2**20 if megabytes else usable_bytes()
    snapshot = read_snapshot(db, progress, partial(rows_that_fit, memory))
    left_out = snapshot.left_out
    restore_indexes(db)
    state, data = snapshot.state, to_dataset(snapshot)
    del snapshot
    if artefacts and state.live_version:
        _score_outgoing(
            db, artefacts, state, data, run.part(0.01, 0.03, "Scoring the live version")
        )
    settings = parse_settings(request.model, request.params)
    metrics = objection = None
    evaluating = request.evaluate and len(data.log) >= FEWEST_TO_HOLD_OUT
    if evaluating:
        course = Course(request.model, data, settings)
        step = run.part(0.03, 0.65, f"Scoring {request.model} on held-out data")
        metrics, objection = _try_out(course, step)
        course.rounds.clear()
        fit = course.fit(data, run.part(0.65, 0.9, f"Fitting {request.model}"))
        fit = course.graduate(fit, run.part(0.9, 0.98, "Teaching the ranker"))
    else:
        step = run.part(0.03, 0.98, f"Fitting {request.model}")
        fit = fit_whole(request.model, data, settings, step)
    notes = list(fit.notes)
    if left_out:
        notes.append(
            f"{memory / 2**30:.1f} GB of memory holds only the newest {len(data.log):,} ratings "
            f"and events, so {left_out:,} older ones were left out."
        )
    if request.evaluate and not evaluating:
        notes.append(f"Not scored: that takes at least {FEWEST_TO_HOLD_OUT} ratings and events.")
    if state.goal and not data.goal:
        notes.append(f"No event is a {' or '.join(state.goal)} yet, so all count as success.")
    described_items = sum(
        title is not None or bool(genres or description is not None or attributes)
        for title, genres, (description, attributes) in zip(
            data.titles, data.genres, data.details, strict=True
        )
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
            events=len(data.log) - data.size,
            events_written=state.events_written,
            metadata_written=state.metadata_written,
            last_time=float(data.log.times.max()) if data.log.dated else None,
            described_users=sum(map(bool, data.attributes)),
            described_items=described_items,
        ),
        metrics=metrics,
        learning_curve=fit.learning_curve[:: -(-len(fit.learning_curve) // _CURVE_POINTS) or 1],
        notes=notes,
        fit_seconds=fit.seconds,
        total_seconds=fit.total_seconds,
    )
    run.part(0.98, 1, "Saving")
    return Candidate(fit.model, summary, objection, state.instance)


def _score_outgoing(
    db: Database, artefacts: ArtefactStore, state: State, data: Dataset, run: Run
) -> None:
    try:
        version = get_version(db, state.live_version or 0)
        if (part := later_rows(version, data)) is None:
            return
        model = Model.read(artefacts, version)
        with threadpool_limits(1):
            figures = score_live(version, model, part, run)
    except (LeaseLost, Stopping):
        raise
    except Exception as error:  # Whatever is wrong with it, this training may be the cure.
        unexpected = not isinstance(error, PalateError)
        log.warning(f"The live version could not be scored: {error}", exc_info=unexpected)
        return
    with db.locked() as connection:
        if read_state(connection).instance == state.instance:
            put_accuracy(connection, figures)


def _try_out(course: Course, run: Run) -> tuple[Scores, str | None]:
    """Score the last round, by a ranker that has seen only the others. Then learn from it too."""
    *earlier, exam = course.rounds
    known = exam.known()
    fit = course.fit(known, run.part(0, 0.4))
    course.study_all(earlier, run.part(0.4, 0.65))
    model = course.graduate(fit, run.part(0.65, 0.7)).model
    scores, predicted = score_model(exam, known, model, _QUESTIONS, run.part(0.7, 0.85))
    scores |= {"split": "replay" if isinstance(exam, Window) else "random", "baseline_rmse": None}
    course.study(exam, known, fit.model, run.part(0.85, 0.95))
    if not len(predicted):
        return scores, None
    yardstick = baseline_predictions(exam, known, run.part(0.95, 1))
    actual = exam.data.log.ratings[exam.rating_rows(MOST_RATINGS)]
    scores["baseline_rmse"] = rmse(yardstick, actual)
    excess = (predicted - actual) ** 2 - (yardstick - actual) ** 2
    return scores, rating_objection(scores, excess, known.unit)
