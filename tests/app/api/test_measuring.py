"""Outcomes, live accuracy and experiments."""

import json
import time

import numpy as np
import pytest

from palate import ApiError, Client
from palate_trainer.jobs.schedule import enqueue_arms
from palate_trainer.jobs.worker import Worker
from tests.support import QUICK, eventually, only_on, run_palate


def client(api):
    return Client(str(api.base_url), "admin-key")


def train(palate, db, settings):
    job = palate.train(params=QUICK["params"], evaluate=False)
    Worker(db, settings).run_next()
    palate.wait(job)


def test_what_comes_back_is_credited_once_and_a_bad_id_costs_nothing(live):
    palate = client(live)
    palate.put_scenario("home", n=4)
    home, other = palate.top("u1", scenario="home"), palate.similar("i1", 80)
    for _ in range(2):
        palate.track("u1", "i1", "Buy", 1e9, 9.5, home.list_id)
    palate.rate("u1", "i2", 5, list_id=other.list_id)
    for n, forged in enumerate([home.list_id[:-1], "x" * 999, "\0", 7, {"a": 1}, "é-é"]):
        assert palate.track("u1", "i1", "buy", n, 1, forged).stored == 1
    report = palate.list_report()
    assert [(r.scenario, r.model_version, r.lists, r.outcomes, r.value) for r in report.rows] == [
        (None, 1, 1, {"rating": 1}, 0),
        ("home", 1, 1, {"buy": 1}, 9.5),
    ]
    assert [row.coverage for row in report.rows] == [79 / 80, 4 / 80]
    assert 0 < report.rows[0].popular_share < 0.05


def test_a_training_scores_the_outgoing_version_as_its_server_did(live, db, settings):
    palate, errors = client(live), []
    palate.put_item("late", genres=["Drama"])
    palate.delete_item("i3")
    for n in range(60):
        user, item, at = f"u{n}", "late" if n == 59 else f"i{20 + n}", 1.1e9 + n
        if item not in {rating.item for rating in palate.ratings(user)}:
            errors.append(palate.predict(user, item, at).rating - 4)
            palate.rate(user, item, 4, at)
    train(palate, db, settings)
    [figures] = palate.live_accuracy()
    assert (figures.model_version, figures.ratings) == (1, len(errors))
    assert figures.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=0.01)
    assert f"palate_live_baseline_rmse {figures.baseline_rmse}" in live.get("/metrics").text


def test_an_experiment_counts_users_from_their_first_list(live, serve_here, db, settings):
    palate, replica = client(live), client(serve_here())
    arms = [
        {"name": "charts", "options": {"rank_by": "newest"}},
        {"name": "own", "model": "baseline"},
    ]
    assert palate.start_experiment("a/b", ["buy"], arms).status == "preparing"
    with pytest.raises(ApiError, match="Stop it first"):
        palate.start_experiment("second", ["buy"], arms)
    assert palate.top("u1").arm is None
    enqueue_arms(db)
    Worker(db, settings).run_next()
    assert palate.experiment("a/b").status == replica.experiment("a/b").status == "running"

    palate.track_many({"user": n, "item": "i1", "type": "buy"} for n in range(120))
    lists = [palate.top(n) for n in range(120)]
    assert [replica.top(n).arm for n in range(20)] == [each.arm for each in lists[:20]]
    assert {(each.arm, each.model_version) for each in lists} == {("charts", 1), ("own", 2)}
    assert palate.top().arm is None
    buyers = [each.user for each in lists if each.arm == "own"]
    palate.delete_user(buyers.pop(0))
    palate.track_many({"user": user, "item": "i2", "type": "BUY"} for user in buyers[1:])
    palate.track(buyers[0], "i2", "view")
    replica.experiment("a/b")
    palate.merge("account", buyers[1])
    found = palate.experiment("a/b")
    assert [(arm.users, arm.converted) for arm in found.arms] == [
        (119 - len(buyers), 0),
        (len(buyers), len(buyers) - 1),
    ]
    assert (found.winner, found.unbalanced) == ("own", False)

    train(palate, db, settings)
    enqueue_arms(db)
    Worker(db, settings).run_next()
    assert palate.stop_experiment("a/b", keep="own").arms[1].model_version == 4
    palate.track(buyers[0], "i2", "buy")
    assert palate.experiment("a/b").arms[1].converted == len(buyers) - 1
    assert (palate.top("u1").arm, palate.top("u1").model_version, palate.models().pinned) == (
        None,
        4,
        False,
    )


@only_on("sqlite")
def test_the_commands_and_adopting_options(live, settings, tmp_path):
    palate = client(live)
    arms = [{"name": "a", "share": 1e-6}, {"name": "b", "options": {"n": 3}}]
    (tmp_path / "test.json").write_text(
        json.dumps({"name": "short", "goal": ["rating"], "arms": arms})
    )
    assert (
        "too early" in run_palate(settings, "experiments", "start", tmp_path / "test.json").stdout
    )
    assert (
        len(palate.top("u1").items),
        len(palate.top("u2", 5).items),
        len(palate.top().items),
    ) == (3, 5, 10)
    palate.rate("u1", "i1", 5, int(time.time()))
    palate.rate("u2", "i1", 1)
    eventually(lambda: palate.experiment("short").arms[1].users == 2)
    assert "50.0%" in run_palate(settings, "experiments", "stop", "short", "--keep", "b").stdout
    assert len(palate.top().items) == 3
    assert "Live accuracy" in run_palate(settings, "report").stdout
