"""Compare several models on the same splits."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import mode
from typing import Any

import numpy as np

from palate.errors import InvalidInput
from palate.job_requests import EvaluateRequest
from palate.kernels.compile import Flags
from palate.model_settings import KnnSettings, ModelSettings
from palate.progress import Progress
from palate.registry import SERVED_MODELS, ComparedModel, share_settings
from palate.store import Database
from palate.store.training import Snapshot, read_snapshot
from palate_trainer.cluster import Runner
from palate_trainer.data.dataset import Dataset
from palate_trainer.data.loading import to_dataset, with_test_ratings
from palate_trainer.data.log import scramble
from palate_trainer.evaluation.metrics import BANDS
from palate_trainer.evaluation.scoring import MOST_RATINGS, Scores, score_model, score_predictions
from palate_trainer.evaluation.yardsticks import predict_user_knn, predict_user_mean
from palate_trainer.fitting import check_fit
from palate_trainer.ranking.course import fit_whole
from palate_trainer.ranking.questions import HoldOut, Round, Window, as_table, is_dated
from palate_trainer.run import Run

_FOLDS, _BLOCKS = 5, 4
_REPLAYED_SHARE = 0.1
_QUESTIONS = 10_000


def evaluate(
    db: Database, request: EvaluateRequest, runner: Runner, progress: Progress
) -> list[Scores]:
    split, parts = _rounds(read_snapshot(db, progress), request)
    settings = share_settings(request.models, request.params)
    models = list(zip(request.models, settings, strict=True))
    results = compare(parts, models, runner, progress.part(0.02, 1, "Evaluating"))
    return [entry | {"split": split} for entry in results]


def compare(
    parts: Sequence[Round],
    models: list[tuple[ComparedModel, ModelSettings]],
    runner: Runner,
    progress: Progress,
) -> list[Scores]:
    """An entry a model, with each measure's mean over the rounds."""
    for name, settings in models:
        check_fit(name, parts[0].data, settings)
    count = len(parts)
    tasks = [(name, settings, fold) for name, settings in models for fold in range(count)]
    scores = runner.map(_score_fold, parts, tasks, progress)
    return [
        {"model": name, **_summarise(scores[index * count : (index + 1) * count])}
        for index, (name, _) in enumerate(models)
    ]


def _rounds(snapshot: Snapshot, request: EvaluateRequest) -> tuple[str, Sequence[Round]]:
    if request.test:
        test = [(row["user"], row["item"], row["rating"]) for row in request.test]
        data, held_out = with_test_ratings(snapshot, test)
        if held_out.all():
            raise InvalidInput("Every stored rating is in the test set, so none is left to train.")
        return "given", [hold_out_ratings(data, held_out)]
    data = to_dataset(snapshot)
    split = request.split or ("replay" if is_dated(data) and not request.folds else "random")
    log, folds = data.log, request.folds or (_BLOCKS if split == "replay" else _FOLDS)
    if len(log) < 2 * folds:
        raise InvalidInput(
            f"{folds} folds need more than the {len(log)} stored ratings and events."
        )
    if split == "random":
        return split, random_folds(data, folds)
    later = log.times > np.quantile(log.times, 1 - 1 / folds, method="lower")
    if not (is_dated(data) if split == "replay" else later.any()):
        raise InvalidInput("The timestamps are missing or all alike. Split at random.")
    if split == "time":
        return split, [HoldOut(data, later)]
    size = min(max(_REPLAYED_SHARE * len(log), folds), log.dated)
    edges = np.linspace(len(log) - size, len(log), folds + 1).astype(int).tolist()
    return split, [Window(data, *block) for block in pairwise(edges)]


def random_folds(data: Dataset, folds: int) -> list[HoldOut]:
    """They hide the past as often as the future, so the data counts as undated."""
    if data.size == len(data.log):
        data, fold = replace(data, activity=None), np.random.default_rng(0).permutation(data.size)
        return [hold_out_ratings(data, fold % folds == n) for n in range(folds)]
    data = data.with_log(data.log.undated())
    fold = (scramble(data.log.users, data.item_keys[data.log.columns], 1) * folds).astype(int)
    return [HoldOut(data, fold == n) for n in range(folds)]


def hold_out_ratings(data: Dataset, is_held: Flags) -> HoldOut:
    """For data without events, by a flag for each of `by_user`."""
    held_out = np.empty_like(is_held)
    held_out[np.lexsort((data.log.columns, data.log.users))] = is_held
    return HoldOut(data, held_out)


def _score_fold(parts: Sequence[Round], task: tuple[str, ModelSettings, int], run: Run) -> Scores:
    name, settings, fold = task
    part = parts[fold]
    known = part.known()
    if name in SERVED_MODELS:
        fit = fit_whole(name, known, settings, run.part(0, 0.8))
        questions = _QUESTIONS // (len(parts) if isinstance(part, Window) else 1)
        scores, _ = score_model(part, known, fit.model, questions, run.part(0.8, 1))
        settings, seconds, total = fit.settings, fit.seconds, fit.total_seconds
    else:
        if not known.size:
            raise InvalidInput(f"{name} predicts ratings, and there are none.")
        started, rows = time.perf_counter(), part.rating_rows(MOST_RATINGS)
        test = as_table(part.data, rows)
        if isinstance(settings, KnnSettings):
            predicted = predict_user_knn(known, test, settings, run)
        else:
            predicted = predict_user_mean(known, test)
        seconds = total = time.perf_counter() - started
        counts = np.repeat(known.by_user.counts, test.counts)
        scores = score_predictions(part.data, rows, predicted, counts)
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
        **{name: sum(fold[name] or 0 for fold in folds) for name in ("test_ratings", "questions")},
        "simple_list": mode(fold["simple_list"] for fold in folds),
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
