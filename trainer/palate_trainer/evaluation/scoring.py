"""Every measure of one model on one round of hidden data."""

from typing import Any

import numpy as np

from palate.artefacts.model import Model
from palate.kernels.compile import Doubles, Ints
from palate.model_settings import BaselineSettings
from palate_trainer.data.dataset import Dataset
from palate_trainer.evaluation import metrics
from palate_trainer.evaluation.lists import NO_LISTS, score_lists
from palate_trainer.fitting import fit_model
from palate_trainer.numerics.measures import rmse
from palate_trainer.ranking.questions import Round
from palate_trainer.run import Run

Scores = dict[str, Any]
MOST_RATINGS = 10_000


def score_predictions(data: Dataset, rows: Ints, predicted: Doubles, known: np.ndarray) -> Scores:
    """For these rows of the log, whose users had `known` ratings."""
    actual = data.log.ratings[rows]
    liked = data.scale.is_liked(actual)
    return {
        "rmse": rmse(predicted, actual) if len(rows) else None,
        "mae": metrics.mae(predicted, actual) if len(rows) else None,
        "test_ratings": len(rows),
        "calibration_error": None,
        **NO_LISTS,
        "by_user_ratings": metrics.errors_by_band(predicted - actual, known),
        "precision_recall": metrics.precision_and_recall(data.log.users[rows], predicted, liked),
    }


def score_model(
    part: Round, known: Dataset, model: Model, questions: int, run: Run
) -> tuple[Scores, Doubles]:
    """The measures, and the predictions of the round's `rating_rows`."""
    rows = part.rating_rows(MOST_RATINGS)[: None if known.size and not model.rating.is_blank else 0]
    results, counts = part.predict(part.serve(model, known), rows)
    scores = score_predictions(part.data, rows, results["rating"], counts)
    if len(rows):
        liked = part.data.scale.is_liked(part.data.log.ratings[rows])
        scores["calibration_error"] = metrics.calibration_error(results["like"], liked)
    return scores | score_lists(part, part.serve(model, known), questions, run), results["rating"]


def baseline_predictions(part: Round, known: Dataset, run: Run) -> Doubles:
    """Of the round's `rating_rows`."""
    simple = fit_model("baseline", known, BaselineSettings(pick_factors=1, sigma=1), run).model
    return np.asarray(
        part.predict(part.serve(simple, known), part.rating_rows(MOST_RATINGS))[0]["rating"]
    )
