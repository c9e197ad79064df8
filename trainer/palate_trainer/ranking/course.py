"""A whole model: signals fitted on the past, and a ranker taught on what came after.

Each round hides the end of the log, fits the signals on the rest and asks about what was hidden.
When the ranker has learned from that, the signals are fitted on everything.
"""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from palate.artefacts.model import Model
from palate.kernels.compile import Doubles
from palate.model_settings import BayesSettings, ModelSettings, ServedSettings
from palate.signals.scorer import Scorer
from palate.signals.trends import LATELY
from palate_trainer.assembly import with_list_signals, with_ready_rows
from palate_trainer.data.dataset import Dataset
from palate_trainer.fitting import Fit, check_fit, fit_model
from palate_trainer.ranking.drift import drift_lessons, fit_drift
from palate_trainer.ranking.leanings import with_discount, with_loyalty
from palate_trainer.ranking.lessons import Lessons, take_lessons
from palate_trainer.ranking.network import fit_ranker
from palate_trainer.ranking.questions import Round, Window, is_dated, rounds
from palate_trainer.run import Run
from palate_trainer.signals.content import read_terms

MOST_STUDIED = 20_000_000
"""The rounds use only so many of the newest rows. Each holds copies of them."""
_QUESTIONS = 10_000
_FEWEST_QUESTIONS = 500
_SMALLEST_LOG = 6_000
_ROWS_TO_ASK_FROM = 400_000
_MOST_ROUNDS = 6
_RATINGS_FOR_DRIFT = 6_000
_BRIEF_SWEEPS = 20
_PICK_FACTORS = 64
"""Beside the signals of order, more factors add time and nothing else."""
_ONLY_WITH_DATES = (
    *LATELY,
    "age",
    "idle",
    "their age",
    "time away",
    "visit so far",
    "own time since",
    "own steps since",
    "visits",
)


class Course:
    def __init__(self, name: str, data: Dataset, settings: ModelSettings) -> None:
        check_fit(name, data, settings)
        assert isinstance(settings, ServedSettings)
        self._is_teachable = len(data.log) >= _SMALLEST_LOG
        if settings.pick_factors is None and is_dated(data) and self._is_teachable:
            settings = settings.model_copy(update={"pick_factors": _PICK_FACTORS})
        self._name, self._data, self._settings = name, data, settings
        self._terms = read_terms(data)
        count = int(np.clip(_ROWS_TO_ASK_FROM // len(data.log), 2, _MOST_ROUNDS))
        if (older := len(data.log) - MOST_STUDIED) > 0:
            data = data.with_log(data.log.where(data.log.places >= older))
        self.rounds = rounds(data, count)
        self._lessons: list[Lessons] = []
        self._drift: list[Doubles] = []

    def fit(self, data: Dataset, run: Run, brief: bool = False) -> Fit:
        """Without a ranker. What the first fit chooses holds for the rest."""
        settings = self._settings
        if brief and isinstance(settings, BayesSettings):
            sweeps = min(settings.epochs or _BRIEF_SWEEPS, _BRIEF_SWEEPS)
            settings = settings.model_copy(update={"epochs": sweeps})
        fit = fit_model(self._name, data, settings, run)
        # What `bayes` chooses costs nothing, and goes by the size of the data.
        kept = {"pick_factors"} if isinstance(settings, BayesSettings) else None
        self._settings = self._settings.model_copy(update=fit.settings.model_dump(include=kept))
        model = with_list_signals(fit.model, data, self._terms)
        return replace(fit, model=with_ready_rows(model, data) if data is self._data else model)

    def study(self, part: Round, known: Dataset, model: Model, run: Run) -> None:
        if self._is_teachable:
            count = len(self.rounds)
            with threadpool_limits(1):
                self._lessons.append(
                    take_lessons(part, part.serve(model, known), _QUESTIONS // count, run)
                )
                if isinstance(part, Window) and len(model.rating.cuts):
                    self._drift += drift_lessons(
                        part, part.serve(model, known), _RATINGS_FOR_DRIFT // count
                    )

    def study_all(self, parts: list[Round], run: Run) -> None:
        for n, part in enumerate(reversed(parts) if self._is_teachable else ()):
            step, known = run.part(n / len(parts), (n + 1) / len(parts)), part.known()
            self.study(
                part, known, self.fit(known, step.part(0, 0.5), brief=True).model, step.part(0.5, 1)
            )

    def graduate(self, fit: Fit, run: Run) -> Fit:
        """With all that has been learned so far."""
        model = replace(fit.model, rating=replace(fit.model.rating, drift=fit_drift(self._drift)))
        if sum(len(each.gains) for each in self._lessons) < _FEWEST_QUESTIONS:
            note = "There is too little data to learn a ranker, so lists are by P(pick) × P(like)."
            return replace(fit, model=model, notes=[*fit.notes, note])
        self._lessons = [lessons := Lessons(*map(np.concatenate, zip(*self._lessons, strict=True)))]
        features, dated = Scorer(model, self._data.scale).features, is_dated(self._data)
        with threadpool_limits(1):
            ranker = fit_ranker(
                lessons, features, () if dated else _ONLY_WITH_DATES, fit.settings.seed, run
            )
            ranker, power = with_discount(replace(ranker, needs_history=not dated), lessons)
            if dated and 2 * self._data.size > len(self._data.log):
                ranker = with_loyalty(ranker, lessons)
        note = f"The ranker learned from {len(lessons.gains):,} questions."
        note += f" It discounts popularity by a power of {power:g}." * bool(power)
        return replace(fit, model=replace(model, ranker=ranker), notes=[*fit.notes, note])


def fit_whole(name: str, data: Dataset, settings: ModelSettings, run: Run) -> Fit:
    course = Course(name, data, settings)
    fit = course.fit(data, run.part(0, 0.5))
    course.study_all(course.rounds, run.part(0.5, 0.9, "Asking about the past"))
    return course.graduate(fit, run.part(0.9, 1, "Teaching the ranker"))
