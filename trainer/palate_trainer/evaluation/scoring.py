"""Every measure of one model on one split."""

from collections.abc import Callable
from typing import Any

import numpy as np

from palate.kernels.compile import Doubles, Ints
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.evaluation import metrics
from palate_trainer.numerics.measures import rmse
from palate_trainer.served import Served

Scores = dict[str, Any]
_MOST_LISTS = 10_000
_LIST_MEASURES = ("ndcg_at_10", "recall_at_10", "coverage")


def score_predictions(train: Dataset, test: Rows, predicted: Doubles) -> Scores:
    liked = train.scale.is_liked(test.values)
    known = np.repeat(train.by_user.counts, test.counts)
    return {
        "rmse": rmse(predicted, test.values),
        "mae": metrics.mae(predicted, test.values),
        "test_ratings": len(predicted),
        "calibration_error": None,
        **dict.fromkeys([*_LIST_MEASURES, *(f"most_liked_{name}" for name in _LIST_MEASURES)]),
        "by_user_ratings": metrics.errors_by_band(predicted - test.values, known),
        "precision_recall": metrics.precision_and_recall(test.row_of_each(), predicted, liked),
    }


def score_served(served: Served, train: Dataset, test: Rows) -> tuple[Scores, Doubles]:
    """The measures, and the predictions that they rest on."""
    results = served.predict(test)
    scores = score_predictions(train, test, results["rating"])
    liked = train.scale.is_liked(test.values)
    scores["calibration_error"] = metrics.calibration_error(results["like"], liked)
    scores |= score_lists(train, test, lambda user: served.top(user, metrics.LIST_LENGTH))
    yardstick = score_lists(train, test, most_liked(train))
    scores |= {f"most_liked_{name}": value for name, value in yardstick.items()}
    return scores, results["rating"]


def score_lists(train: Dataset, test: Rows, list_for: Callable[[int], Ints]) -> dict[str, float]:
    """Every unrated item is a candidate, and a hit is a held-out rating that is liked."""
    likes = test.where(train.scale.is_liked(test.values))
    users = np.flatnonzero(likes.counts)
    users = np.sort(np.random.default_rng(0).permutation(users)[:_MOST_LISTS]).tolist()
    if not users:
        return {}
    wanted = [likes.columns[likes.starts[user] : likes.starts[user + 1]] for user in users]
    return metrics.list_quality([list_for(user) for user in users], wanted, train.items)


def most_liked(train: Dataset) -> Callable[[int], Ints]:
    starts, columns, _ = train.by_user
    order = np.argsort(-train.likes, kind="stable").astype(np.int32)

    def list_for(user: int) -> Ints:
        rated = columns[starts[user] : starts[user + 1]]
        leading = order[: metrics.LIST_LENGTH + len(rated)]
        return leading[~np.isin(leading, rated, kind="table")][: metrics.LIST_LENGTH]

    return list_for
