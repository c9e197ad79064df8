import json
import shutil
import time

import pytest
from sqlalchemy import delete, insert, select, update

from palate.errors import TooBusy
from palate.job_requests import TrainRequest
from palate.progress import SILENT
from palate.store import jobs, tables, versions
from palate.store.imports import log
from palate.store.state import next_decision
from palate_trainer import memory
from palate_trainer.jobs.publishing import publish
from palate_trainer.jobs.schedule import enqueue_if_due
from palate_trainer.jobs.training import train
from palate_trainer.jobs.worker import Worker
from tests.support import (
    QUICK,
    eventually,
    fill,
    finished,
    only_on,
    shop_events,
    store_requests,
    trained,
)

HOUR = 3600
WORSE = {
    "model": "bcs",
    "params": {"regularization": 1e4, "bias_regularization": 1e6},
    "evaluate": True,
}


def served(api):
    return api.get("/predict?user=u1&item=i1").json()["model_version"]


def states(api):
    found = api.get("/admin/models").json()["models"]
    return {v["version"]: v["held_back"] or ("pinned" if v["pinned"] else v["live"]) for v in found}


def change(db, count=1):
    store_requests(db, [[(f"extra{time.time_ns()}", f"i{n}", 3, None) for n in range(count)]])


def test_a_job_is_scored_refitted_and_described(live, trainer, settings):
    response = live.post("/admin/train", json={"model": "mf-mpc", "params": {"factors": 5}})
    assert (response.status_code, response.headers["location"]) == (202, "../admin/jobs/2")
    job = finished(live, 2)
    assert (job["status"], job["progress"], job["model_version"], served(live)) == (
        "succeeded",
        1,
        2,
        2,
    )
    assert job["metrics"]["rmse"] < job["metrics"]["baseline_rmse"]
    [folder] = (settings.home / "artefacts").glob("v2-*")
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format_version"], manifest["params"]) == (2, {"factors": 5})
    assert manifest["settings"]["regularization"] > 0
    assert manifest["data"]["ratings"] == 5000


def test_bad_fits_leave_the_old_model_serving(live, trainer):
    diverging = {"model": "mf", "params": {"learning_rate": 50, "regularization": 0}}
    job = finished(live, live.post("/admin/train", json=diverging).json()["id"])
    assert (job["status"], "diverged" in job["error"]) == ("failed", True)
    worse, untried = trained(live, **WORSE), trained(live, activate=False)
    assert "clearly worse than baseline" in states(live)[worse]
    assert "without activation" in states(live)[untried]
    assert served(live) == 1


def test_the_first_finite_version_goes_live_however_poor(api, db, trainer):
    job = finished(api, api.post("/admin/train").json()["id"])
    assert "no ratings" in job["error"]
    fill(db)
    assert trained(api, **WORSE) == served(api) == 1


def test_a_rollback_pins_until_the_next_training_or_activation(live, db, trainer):
    trained(live)
    for _ in range(2):
        live.post("/admin/models/1/activate")
        assert (served(live), states(live)) == (1, {2: False, 1: "pinned"})
    change(db)
    assert enqueue_if_due(db, 0) is None
    live.post("/admin/models/2/activate")
    assert states(live) == {2: True, 1: False}
    live.post("/admin/models/1/activate")
    trained(live)
    assert states(live) == {3: True, 2: False, 1: False}
    assert live.delete("/admin/models/3").status_code == 409
    assert live.post("/admin/models/9/activate").status_code == 404


def test_pruning_spares_the_live_version(live, trainer, settings):
    settings.keep_versions = 2
    for _ in range(4):
        trained(live, model="baseline", params={}, activate=False)
    folders = settings.home / "artefacts"
    eventually(lambda: sorted(each.name[:2] for each in folders.iterdir()) == ["v1", "v4", "v5"])
    assert (list(states(live)), served(live)) == ([5, 4, 1], 1)


def test_the_schedule_repeats_the_live_request_when_the_data_changed(db, settings):
    worker = Worker(db, settings)
    assert enqueue_if_due(db, HOUR) is None
    change(db, 40)
    assert enqueue_if_due(db, HOUR).request["model"] == "bayes"
    assert enqueue_if_due(db, HOUR) is None
    jobs.enqueue(db, "train", {"model": "mf", "params": {"factors": 2}, "evaluate": False})
    while worker.run_next():
        pass
    assert enqueue_if_due(db, 0) is None
    change(db, 39)
    assert enqueue_if_due(db, HOUR) is None
    change(db)
    request = enqueue_if_due(db, HOUR).request
    assert (request["model"], request["params"], request["evaluate"]) == (
        "mf",
        {"factors": 2},
        True,
    )
    worker.run_next()
    change(db)
    log.begin(db, "ratings from big.csv", "", [])
    assert enqueue_if_due(db, 0) is None
    log.accept_partial_imports(db)
    assert enqueue_if_due(db, 0).scheduled


def test_a_scheduled_run_does_not_undo_a_rollback_made_meanwhile(live, db, settings):
    live.post("/admin/train", json=QUICK)
    Worker(db, settings).run_next()
    change(db)
    enqueue_if_due(db, 0)
    live.post("/admin/models/1/activate")
    Worker(db, settings).run_next()
    assert "Version 1 was made live" in states(live)[3]


def test_identical_queued_jobs_merge_and_the_queue_is_bounded(api, db):
    first, same, other = (api.post("/admin/train", json=b).json()["id"] for b in (None, {}, QUICK))
    assert first == same != other
    for seed in range(98):
        jobs.enqueue(db, "train", {"params": {"seed": seed}})
    with pytest.raises(TooBusy):
        jobs.enqueue(db, "tune", {})


def test_a_running_job_shows_progress_and_can_be_cancelled(live, trainer):
    job = live.post("/admin/train", json={"params": {"epochs": 5000}}).json()["id"]
    eventually(lambda: live.get(f"/admin/jobs/{job}").json()["progress"] > 0)
    assert live.delete(f"/admin/jobs/{job}").json()["status"] == "cancelled"
    assert trained(live) == 2
    assert live.delete(f"/admin/jobs/{job + 1}").status_code == 409


def test_a_silent_trainer_loses_its_job_and_cannot_publish(db, settings):
    fill(db)
    job, request = jobs.enqueue(db, "train", QUICK).id, TrainRequest(**QUICK)
    first, candidate = jobs.claim(db), train(db, request, 1, SILENT)
    assert jobs.claim(db) is None
    db.lease_seconds = -1
    second = jobs.claim(db)
    with pytest.raises(jobs.LeaseLost):
        publish(db, settings, candidate, request, first.decision, first)
    version = publish(db, settings, candidate, request, second.decision, second)
    assert [each.version for each in versions.list_versions(db).models] == [version.version]
    assert [each.name for each in (settings.home / "artefacts").iterdir()] == [version.folder]
    assert jobs.get_job(db, job).attempts == 2


def test_a_job_that_keeps_killing_trainers_fails(db):
    job = jobs.enqueue(db, "train", {}).id
    db.lease_seconds = -1
    assert [bool(jobs.claim(db)) for _ in range(4)] == [True, True, True, False]
    assert "stopped 3 times" in jobs.get_job(db, job).error


def run_all(db, settings):
    while Worker(db, settings).run_next():
        pass


def begin(db, **asked):
    """A training that has read its data, and the call that ends it."""
    request = TrainRequest(**QUICK | asked)
    with db.locked() as connection:
        decision = next_decision(connection)
    candidate = train(db, request, 1, SILENT)
    return lambda settings: publish(db, settings, candidate, request, decision)


def test_a_rollback_outlasts_trainings_that_were_asked_for_before_it(live, db, settings):
    begin(db)(settings)
    live.post("/admin/train", json=QUICK)
    running = begin(db, model="baseline", params={})
    live.post("/admin/models/1/activate")
    run_all(db, settings)
    running(settings)
    assert states(live)[1] == "pinned"
    assert all("later decision" in states(live)[version] for version in (3, 4))


def test_asking_again_for_a_queued_training_is_a_new_decision(live, db, settings):
    begin(db)(settings)
    first = live.post("/admin/train", json=QUICK).json()["id"]
    live.post("/admin/models/1/activate")
    assert live.post("/admin/train", json=QUICK).json()["id"] == first
    run_all(db, settings)
    assert states(live)[3] is True


@pytest.mark.parametrize("other", [{}, {"model": "baseline", "params": {}}])
def test_an_older_snapshot_never_goes_live_last(live, db, settings, other):
    older = begin(db, **other)
    change(db)
    newer = begin(db)(settings)
    assert older(settings).held_back
    assert states(live)[newer.version] is True


def test_a_queued_training_that_starts_last_brings_the_newer_data(live, db, settings):
    live.post("/admin/train", json=QUICK)
    begin(db)(settings)
    change(db)
    run_all(db, settings)
    assert states(live)[3] is True


def test_a_long_search_does_not_hold_up_a_training(live, trainer):
    search = {"model": "mf", "seconds": 3600, "trials": 10_000}
    job = live.post("/admin/tune", json=search).json()["id"]
    eventually(lambda: live.get(f"/admin/jobs/{job}").json()["status"] == "running")
    assert trained(live) == 2
    assert live.get(f"/admin/jobs/{job}").json()["status"] == "running"


def test_daily_and_weekly_versions_outlive_the_hourly_ones(live, db):
    with db.locked() as connection:
        [first] = connection.execute(select(tables.versions)).mappings()
        connection.execute(delete(tables.versions))
        hourly = [{**first, "version": n, "created_at": n * HOUR} for n in range(1, 24 * 60)]
        connection.execute(insert(tables.versions), hourly)
        connection.execute(update(tables.state).values(live_version=len(hourly)))
    kept, _ = versions.prune(db, 10)
    hours_back = [len(hourly) - number for number in reversed(kept)]
    assert hours_back == [*range(10), *range(24, 24 * 8, 24), 264, 432, 600]


def test_items_that_arrive_after_the_first_model_are_learned_at_once(api, db, settings):
    store_requests(db, [[(f"u{n % 7}", f"i{n % 20}", 1 + 2 * (n % 3), None) for n in range(100)]])
    enqueue_if_due(db, HOUR)
    run_all(db, settings)
    assert "No item had a title" in api.get("/admin/stats").json()["live"]["notes"][-1]
    for round_ in ("first", "again"):
        for n in range(20):
            api.put(f"/items/i{n}", json={"genres": ["Drama", round_]})
            api.put(f"/items/i{n}", json={"attributes": {"stock": n}})
        assert api.get("/admin/stats").json()["metadata_since_training"] == 20
        assert bool(enqueue_if_due(db, HOUR)) == (round_ == "first")
        run_all(db, settings)
    assert "No item had" not in str(api.get("/admin/stats").json()["live"]["notes"])


def test_a_live_version_that_will_not_load_is_stood_in_for_and_replaced(
    live, db, settings, serve_here
):
    def lose(version):
        shutil.rmtree(next((settings.home / "artefacts").glob(f"v{version}-*")))

    live.post("/admin/train", json=QUICK | {"params": {"epochs": 10}})
    run_all(db, settings)
    lose(2)
    restarted = serve_here()
    assert (served(restarted), restarted.get("/readyz").json()["status"]) == (1, "degraded")
    assert enqueue_if_due(db, HOUR).request["params"] == {"epochs": 10}
    run_all(db, settings)
    eventually(lambda: served(restarted) == served(live) == 3)
    assert restarted.get("/readyz").json()["status"] == "ok"

    lose(3)
    assert served(serve_here()) == 1
    assert enqueue_if_due(db, HOUR) is None, "repairs that do not help must not run on and on"


@only_on("sqlite")
def test_a_training_reports_a_replay_that_two_more_rows_do_not_move(db, settings):
    def scores(rows):
        store_requests(db, [rows])
        return train(db, TrainRequest(), 1, SILENT).summary.metrics

    first, second = scores(shop_events()[:-2]), scores(shop_events()[-2:-1])
    assert (first["split"], first["rmse"], first["simple_list"][:9]) == (
        "replay",
        None,
        "their own",
    )
    assert first["ndcg_at_10_within_visit"] > 3 * first["simple_ndcg_at_10_within_visit"]
    assert second["ndcg_at_10"] == pytest.approx(first["ndcg_at_10"], rel=1e-3)


@only_on("sqlite")
def test_clearly_worse_lists_are_held_back(api, db, trainer):
    fill(db)
    with db.write() as write:
        write.run("UPDATE palate_ratings SET rated_at = NULL")
    good = trained(api, model="baseline", params={"pick_factors": 4}, evaluate=True)
    poor = trained(api, model="baseline", params={"pick_factors": 1}, evaluate=True)
    assert (states(api)[good], "lists' nDCG@10" in states(api)[poor]) == (True, True)


def test_events_alone_start_a_training_and_so_do_the_first_ratings(db, settings):
    store_requests(db, [shop_events()[:300]])
    for rows in ([("u1", "i1", 4, None)], shop_events()[300:600], []):
        assert enqueue_if_due(db, HOUR)
        run_all(db, settings)
        assert enqueue_if_due(db, HOUR) is None
        store_requests(db, [rows])


@pytest.mark.parametrize("dated", [True, False])
def test_past_what_memory_holds_training_takes_the_newest_and_says_so(db, monkeypatch, dated):
    monkeypatch.setattr(memory, "_FEWEST_ROWS", 300)
    rows = [(f"u{n // 10}", f"i{n % 37}", "view", 1e9 + n if dated else None) for n in range(1_000)]
    store_requests(db, [[(*row, None, None) for row in rows]])
    summary = train(db, TrainRequest(**QUICK), 1, SILENT, megabytes=1).summary
    assert summary.data.events == 300
    assert summary.data.last_time == (1e9 + 999 if dated else None)
    assert any("700 older ones were left out" in note for note in summary.notes)
