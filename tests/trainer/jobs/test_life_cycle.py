import json
import time

import pytest

from palate.errors import TooBusy
from palate.job_requests import TrainRequest
from palate.progress import SILENT
from palate.store import imports, jobs, versions
from palate.store.ratings import store_requests
from palate_trainer.jobs.schedule import enqueue_if_due
from palate_trainer.jobs.training import publish, train
from palate_trainer.jobs.worker import Worker
from tests.support import QUICK, eventually, fill, finished, trained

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
    assert (response.status_code, response.headers["location"]) == (202, "/admin/jobs/2")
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
    with db.write() as write:
        imports.mark_unfinished(write, "ratings from big.csv")
    assert enqueue_if_due(db, 0) is None
    imports.accept_partial_imports(db)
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
        publish(db, settings, candidate, request, first)
    version = publish(db, settings, candidate, request, second)
    assert [each.version for each in versions.list_versions(db).models] == [version.version]
    assert [each.name for each in (settings.home / "artefacts").iterdir()] == [version.folder]
    assert jobs.get_job(db, job).attempts == 2


def test_a_job_that_keeps_killing_trainers_fails(db):
    job = jobs.enqueue(db, "train", {}).id
    db.lease_seconds = -1
    assert [bool(jobs.claim(db)) for _ in range(4)] == [True, True, True, False]
    assert "stopped 3 times" in jobs.get_job(db, job).error
