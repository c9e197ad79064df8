"""Score a version on what arrived after it was made, as its servers met it."""

import numpy as np

from palate.artefacts.model import Model
from palate.contract.admin import Version
from palate.contract.measuring import Accuracy
from palate_trainer.data.dataset import Dataset
from palate_trainer.evaluation.scoring import MOST_RATINGS, baseline_predictions, score_model
from palate_trainer.numerics.measures import rmse
from palate_trainer.ranking.questions import Window
from palate_trainer.run import Run

_QUESTIONS = 4_000


def later_rows(version: Version, data: Dataset) -> Window | None:
    """Those dated after everything that it was trained on, if there are any."""
    last = version.data.last_time
    first = int(
        np.count_nonzero(
            data.log.times <= (version.created_at.timestamp() if last is None else last)
        )
    )
    return Window(data, first, len(data.log)) if 0 < first < len(data.log) else None


def score_live(version: Version, model: Model, part: Window, run: Run) -> Accuracy:
    known, log = part.known(), part.data.log
    scores, predicted = score_model(part, known, model, _QUESTIONS, run.part(0, 0.7))
    actual = log.ratings[part.rating_rows(MOST_RATINGS)]
    simple = (
        rmse(baseline_predictions(part, known, run.part(0.7, 1)), actual)
        if len(predicted)
        else None
    )
    since, until = log.times[log.in_time[[part.first, -1]]].tolist()
    own = {"model_version": version.version, "model": version.model, "since": since, "until": until}
    counts = {"ratings": scores["test_ratings"], "questions": scores["questions"] or 0}
    return Accuracy.model_validate(scores | own | counts | {"baseline_rmse": simple})
