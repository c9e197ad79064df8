"""Compare several models on the same splits."""

import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.errors import InvalidInput
from palate.job_requests import EvaluateRequest
from palate.model_settings import KnnSettings, ModelSettings
from palate.progress import Progress
from palate.registry import SERVED_MODELS, ComparedModel, share_settings
from palate.store import Database
from palate.store.training import Snapshot, read_snapshot
from palate_trainer.cluster import Runner
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.loading import rating_times, to_dataset, with_test_ratings
from palate_trainer.evaluation.metrics import BANDS
from palate_trainer.evaluation.scoring import Scores, score_predictions, score_served
from palate_trainer.evaluation.yardsticks import predict_user_knn, predict_user_mean
from palate_trainer.fitting import check_fit, fit_model
from palate_trainer.run import Run
from palate_trainer.served import Served

_NEVER_TESTED = -1


class Splits(NamedTuple):
    data: Dataset
    folds: NDArray[np.int8]
    """The fold in which each rating is tested."""


def evaluate(
    db: Database, request: EvaluateRequest, runner: Runner, progress: Progress
) -> list[Scores]:
    splits = _splits(read_snapshot(db, progress, with_times=request.split == "time"), request)
    settings = share_settings(request.models, request.params)
    models = list(zip(request.models, settings, strict=True))
    return compare(splits, models, runner, progress.part(0.02, 1, "Evaluating"))


def compare(
    splits: Splits,
    models: list[tuple[ComparedModel, ModelSettings]],
    runner: Runner,
    progress: Progress,
) -> list[Scores]:
    """An entry a model, with each measure's mean over the folds."""
    for name, settings in models:
        check_fit(name, splits.data, settings)
    count = int(splits.folds.max()) + 1
    tasks = [(name, settings, fold) for name, settings in models for fold in range(count)]
    scores = runner.map(_score_fold, splits, tasks, progress)
    return [
        {"model": name, **_summarise(scores[index * count : (index + 1) * count])}
        for index, (name, _) in enumerate(models)
    ]


def _splits(snapshot: Snapshot, request: EvaluateRequest) -> Splits:
    if request.test:
        test = [(row["user"], row["item"], row["rating"]) for row in request.test]
        data, held_out = with_test_ratings(snapshot, test)
        if held_out.all():
            raise InvalidInput("Every stored rating is in the test set, so none is left to train.")
        return Splits(data, np.where(held_out, 0, _NEVER_TESTED).astype(np.int8))
    data = to_dataset(snapshot)
    if data.size < request.folds:
        raise InvalidInput(f"{request.folds} folds need more than the {data.size} stored ratings.")
    if request.split == "random":
        folds = np.random.default_rng(0).permutation(data.size) % request.folds
        return Splits(data, folds.astype(np.int8))
    times = rating_times(snapshot)
    later = times > np.quantile(times, 1 - 1 / request.folds, method="lower")
    if not later.any():
        raise InvalidInput("The ratings' timestamps are missing or all alike. Split at random.")
    return Splits(data, np.where(later, 0, _NEVER_TESTED).astype(np.int8))


def _score_fold(splits: Splits, task: tuple[str, ModelSettings, int], run: Run) -> Scores:
    name, settings, fold = task
    train, test = splits.data.split(splits.folds == fold)
    if name in SERVED_MODELS:
        fit = fit_model(name, train, settings, run)
        scores, _ = score_served(Served(fit.model, train), train, test)
        settings, seconds, total = fit.settings, fit.seconds, fit.total_seconds
    else:
        started = time.perf_counter()
        if isinstance(settings, KnnSettings):
            predicted = predict_user_knn(train, test, settings, run)
        else:
            predicted = predict_user_mean(train, test)
        seconds = total = time.perf_counter() - started
        scores = score_predictions(train, test, predicted)
    timing = {"fit_seconds": seconds, "total_seconds": total}
    return {**scores, **timing, "settings": settings.model_dump()}


def _summarise(folds: list[Scores]) -> Scores:
    summary: Scores = {}
    for name in folds[0]:
        values = [fold[name] for fold in folds if fold[name] is not None]
        if not values or isinstance(values[0], float):
            summary[name] = float(np.mean(values)) if values else None
        if name in ("rmse", "mae", "ndcg_at_10"):
            summary[f"{name}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {
        **summary,
        "test_ratings": sum(fold["test_ratings"] for fold in folds),
        "by_user_ratings": _pooled(folds, "by_user_ratings", "user_ratings"),
        "precision_recall": _pooled(folds, "precision_recall", "n"),
        "folds": [{name: fold[name] for name in ("rmse", "mae", "settings")} for fold in folds],
    }


def _pooled(folds: list[Scores], table: str, key: str) -> list[dict[str, Any]]:
    """Average a table's rows over the folds, by their counts where they have them."""
    grouped = defaultdict(list)
    for fold in folds:
        for row in fold[table]:
            grouped[row[key]].append(row)
    pooled = []
    for label in sorted(grouped, key=lambda label: BANDS.get(label, label)):
        rows = grouped[label]
        weights = [row.get("count", 1) for row in rows]
        means = {
            name: float(np.average([row[name] for row in rows], weights=weights))
            for name in rows[0]
            if name != key
        }
        pooled.append(
            {key: label, **means, **({"count": sum(weights)} if "count" in means else {})}
        )
    return pooled
