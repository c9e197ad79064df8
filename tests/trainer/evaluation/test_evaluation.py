import numpy as np
import pytest

from palate.errors import InvalidInput
from palate.job_requests import EvaluateRequest, TuneRequest
from palate.model_settings import KnnSettings
from palate.progress import SILENT
from palate.registry import parse_settings
from palate_trainer.cluster import LocalRunner
from palate_trainer.evaluation import metrics
from palate_trainer.evaluation.compare import evaluate
from palate_trainer.evaluation.yardsticks import predict_user_knn
from palate_trainer.jobs.tuning import tune
from palate_trainer.run import Run
from tests.support import fill, generated, store_requests


def compared(db, **request):
    return evaluate(db, EvaluateRequest(**request), LocalRunner(1), SILENT)


def test_a_replay_by_hand(db):
    """The first 18 rows make x the most liked, then y and z. The last two each start a visit."""
    items = [*"x" * 9, *"y" * 6, *"z" * 3, "y", "z"]
    store_requests(
        db, [[(f"u{n}", item, "view", 1e9 + n, None, None) for n, item in enumerate(items)]]
    )
    [entry] = compared(db, models=["baseline"], split="replay", folds=2)
    expected = pytest.approx((1 / np.log2(3) + 1 / np.log2(4)) / 2)
    assert entry["ndcg_at_10"] == expected == entry["ndcg_at_10_visit_start"]
    assert (entry["most_liked_ndcg_at_10"], entry["recall_at_10"], entry["coverage"]) == (
        expected,
        1,
        1,
    )
    assert (entry["questions"], entry["ndcg_at_10_within_visit"], entry["rmse"]) == (2, None, None)


def test_dated_data_is_replayed_unless_folds_are_asked_for(db):
    fill(db)
    splits = [
        compared(db, models=["user-mean"], **asked)[0]["split"] for asked in ({}, {"folds": 2})
    ]
    assert splits == ["replay", "random"]


def test_precision_recall_and_calibration_by_hand():
    users, liked = np.array([0, 0, 0, 7]), np.array([True, False, True, False])
    points = metrics.precision_and_recall(users, np.array([5.0, 4, 3, 5]), liked)
    assert points[0] == {"n": 1, "precision": 0.5, "recall": 0.5}
    assert points[2] == pytest.approx({"n": 3, "precision": 1 / 3, "recall": 1})
    assert metrics.calibration_error(np.array([0.95, 0.95, 0.25, 0.25]), liked) == pytest.approx(
        0.35
    )


def test_user_knn_matches_a_dense_version():
    train, test = generated(60, 32, 16).split(np.arange(960) % 5 == 0)
    table = train.by_user.table(32).toarray()
    seen = 1.0 * (table > 0)
    means = table.sum(axis=1) / seen.sum(axis=1)
    centred, overlap = seen * (table - means[:, None]), seen @ seen.T
    squares = centred**2 @ seen.T
    alike = centred @ centred.T / np.sqrt(squares * squares.T + 1e-12) * overlap / (overlap + 25)
    expected = []
    for user, item in zip(test.row_of_each(), test.columns, strict=True):
        weights = np.maximum(alike[user], 0) * seen[:, item]
        near = np.argsort(-weights)[:3]
        expected.append(
            means[user] + weights[near] @ centred[near, item] / (weights[near].sum() or 1)
        )
    found = predict_user_knn(train, test, KnnSettings(neighbours=3), Run(2))
    assert found == pytest.approx(np.clip(expected, 1, 5), abs=1e-4)


def test_folds_test_every_rating_once_and_rank_the_models(db):
    fill(db)
    mean, knn, bayes = compared(
        db, models=["user-mean", "user-knn", "bayes"], params={"epochs": 30}, folds=3
    )
    assert bayes["rmse"] < knn["rmse"] < mean["rmse"]
    assert bayes["test_ratings"] == sum(row["count"] for row in mean["by_user_ratings"]) == 5000
    assert bayes["rmse_std"] == pytest.approx(np.std([f["rmse"] for f in bayes["folds"]], ddof=1))
    assert bayes["ndcg_at_10"] > 1.5 * bayes["most_liked_ndcg_at_10"]


def test_a_split_by_time_tests_the_latest_ratings(db):
    store_requests(db, [[("u", f"i{n}", 5 if n > 1 else 1, 100 - n) for n in range(10)]])
    [entry] = compared(db, models=["user-mean"], split="time")
    assert (entry["test_ratings"], entry["rmse"]) == (2, 4)
    store_requests(db, [[("u", f"i{n}", 5, 200) for n in range(10)]])
    with pytest.raises(InvalidInput, match="timestamps"):
        compared(db, models=["user-mean"], split="time")


def test_given_test_ratings_are_never_trained_on(db):
    store_requests(db, [[("a", "x", 1, 0), ("a", "y", 5, 0), ("b", "x", 3, 0)]])
    test = [{"user": "a", "item": "y", "rating": 5}, {"user": "new", "item": "new", "rating": 2}]
    mean, served = compared(db, models=["user-mean", "baseline"], test=test)
    assert (mean["mae"], served["test_ratings"]) == (2, 2)


def test_tuning_keeps_given_settings_and_never_loses_to_the_default(db):
    fill(db)
    request = TuneRequest(model="svdpp", params={"factors": 4}, trials=15)
    best = tune(db, request, LocalRunner(1), SILENT)
    assert (best["trials"], best["params"]["factors"]) == (15, 4)
    assert best["rmse"] < best["default_rmse"]
    parse_settings("svdpp", best["params"])
