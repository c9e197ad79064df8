"""Replicas on Postgres and S3, and Ray. All of it on loopback."""

import json
import random
import secrets
import shutil
import subprocess
from contextlib import suppress
from importlib.util import find_spec

import httpx
import psutil
import pytest

from palate.store.requests import Posted, store_requests
from tests.support import (
    PALATE,
    QUICK,
    environment,
    eventually,
    fill,
    finished,
    free_port,
    listed,
    need,
    only_on,
    run_palate,
    shop_events,
    trained,
)

pytestmark = pytest.mark.slow
PAIR = "/predict?user=u1&item=i1"


@pytest.fixture
def start_store(spawn, tmp_path, monkeypatch):
    """Start an S3 server. The key `scoped` may use only what is under models/palate/."""
    weed = need(shutil.which("weed"), "SeaweedFS is not on the PATH")
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    for name, value in {
        "ACCESS_KEY_ID": "test",
        "SECRET_ACCESS_KEY": "test",
        "ENDPOINT_URL": endpoint,
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    (tmp_path / "s3").mkdir()

    rights = {
        "test": ["Admin", "Read", "Write", "List"],
        "scoped": [f"{action}:models/palate/*" for action in ("Read", "Write", "List")],
    }
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": "test"}], "actions": actions}
        for key, actions in rights.items()
    ]
    (tmp_path / "keys.json").write_text(json.dumps({"identities": identities}))

    def start():
        options = [f"-{name}={port}" for name, port in ports.items()]
        options += [
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3",
            f"-s3.config={tmp_path}/keys.json",
            "-s3.port.iceberg=0",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
        ]
        store = spawn(weed, "server", f"-dir={tmp_path}/s3", *options, cwd=tmp_path)
        eventually(lambda: httpx.get(endpoint).status_code < 500, 120)
        return store

    return start


@only_on("sqlite")
def test_credentials_for_one_prefix_are_enough(start_store, settings, db, monkeypatch, tmp_path):
    import s3fs

    start_store()
    s3fs.S3FileSystem(skip_instance_cache=True).mkdir("models")
    fill(db)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "scoped")
    settings.artefacts = "s3://models/palate"
    for command in (
        "train --model baseline",
        f"backup {tmp_path}/b",
        f"restore {tmp_path}/b --replace",
        "models activate 1",
    ):
        run_palate(settings, *command.split())
    settings.artefacts = "s3://models/other"
    assert (
        "could not be written"
        in run_palate(settings, "train", "--model", "baseline", fails=True).stderr
    )


@only_on("postgres")
def test_replicas_follow_writes_versions_and_outlast_the_store(
    serve, spawn, settings, db, tmp_path, start_store
):
    store = start_store()
    import s3fs

    s3fs.S3FileSystem().mkdir("models")
    fill(db)
    shared = {"artefacts": "s3://models/palate", "keep_versions": 2}
    one, two = (serve("--no-trainer", home=tmp_path / name, **shared).http for name in "ab")
    for name in "cd":
        spawn(PALATE, "worker", env=environment(settings, home=tmp_path / name, **shared))

    def both_serve(version):
        eventually(
            lambda: all(h.get(PAIR).json().get("model_version") == version for h in (one, two)), 180
        )

    queued = [
        one.post("/admin/train", json=QUICK | {"params": {"seed": n}}).json()["id"]
        for n in range(2)
    ]
    assert sorted(finished(two, job)["model_version"] for job in queued) == [1, 2]
    both_serve(trained(one))
    for writer, reader in [(one, two), (two, one)]:
        rated, hidden = listed(reader.get("/users/u1/top"))[:2]
        writer.post("/ratings", json={"user": "u1", "item": rated, "rating": 5})
        writer.put(f"/items/{hidden}", json={"hidden": True})
        assert not {rated, hidden} & set(listed(reader.get("/users/u1/top")))
    # Pruning follows the job's commit. Go by files, as SeaweedFS may still list an emptied folder.
    files = s3fs.S3FileSystem(use_listings_cache=False).find
    eventually(lambda: {path.split("/")[2][:2] for path in files("models/palate")} == {"v2", "v3"})
    two.post("/admin/models/2/activate").raise_for_status()
    both_serve(2)

    store.kill()
    job = one.post("/admin/train", json=QUICK).json()["id"]
    assert "artefact store could not be written" in finished(one, job)["error"]
    assert two.post("/admin/models/3/activate").status_code == 503
    assert all(http.get(path).is_success for http in (one, two) for path in (PAIR, "/readyz"))
    start_store()
    eventually(lambda: two.post("/admin/models/3/activate").is_success, 120)
    both_serve(3)


@pytest.fixture
def ray_cluster(monkeypatch, tmp_path):
    need(find_spec("ray"), "install the `ray` extra")
    for name, value in {
        "USAGE_STATS_ENABLED": "0",
        # With this off, Ray binds to loopback and does not look for an outside address.
        "ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "AUTH_MODE": "token",
        "AUTH_TOKEN": secrets.token_hex(),
    }.items():
        monkeypatch.setenv(f"RAY_{name}", value)
    # Without this file Ray asks the cloud providers' metadata services, reporting on or off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))
    from ray.cluster_utils import Cluster

    cluster = Cluster(shutdown_at_exit=False)
    for cores in (0, 1, 1):
        cluster.add_node(num_cpus=cores, include_dashboard=False)
    yield cluster
    cluster.shutdown()


@only_on("sqlite")
def test_ray_gives_the_local_results_though_a_node_is_lost(ray_cluster, settings, db):
    fill(db)
    assert ray_cluster.address.startswith("127.0.0.1:")
    env = environment(settings, ray_address=ray_cluster.address)
    command = ["evaluate", "--model", "bayes", "--model", "bcs-item", "--folds", "4", "--json"]
    remote = subprocess.Popen([PALATE, *command], env=env, stdout=subprocess.PIPE)
    node = next(iter(ray_cluster.worker_nodes))
    raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)

    def busy_workers():
        with suppress(psutil.NoSuchProcess):
            return [each for each in raylet.children() if "_on_a_node" in str(each.cmdline())]

    for process in [*eventually(busy_workers), raylet]:
        process.kill()

    def timeless(output):
        return [
            {k: v for k, v in entry.items() if "seconds" not in k} for entry in json.loads(output)
        ]

    on_ray = remote.communicate(timeout=200)[0]
    assert timeless(on_ray) == timeless(run_palate(settings, *command).stdout)
    tune = [PALATE, "tune", "--model", "svdpp", "--trials", "4", "--json"]
    assert json.loads(subprocess.check_output(tune, env=env))["trials"] == 4

    run_palate(settings, "train", "--no-evaluate")
    subprocess.run([PALATE, "recommend", settings.home / "all.csv"], env=env, check=True)
    assert len((settings.home / "all.csv").read_text().splitlines()) == 1 + 200 * 10

    del env["RAY_AUTH_TOKEN"]
    refused = subprocess.run(tune, env=env, capture_output=True, text=True)
    assert (refused.returncode, "token" in refused.stderr) == (1, True)
    assert "Traceback" not in refused.stderr


@pytest.mark.slow
@only_on("postgres")
def test_replicas_count_what_was_sent_and_find_a_planted_winner(live, serve):
    replicas = [serve("--workers", 2, "--no-trainer") for _ in range(2)]
    arms = [{"name": "a", "options": {"rank_by": "trending"}}, {"name": "b"}]
    live.post("/admin/experiments", json={"name": "x", "goal": ["buy"], "arms": arms})
    luck, bought = random.Random(0), 0

    def send(method, path, **options):  # On a connection of its own, so that all workers get some.
        return (
            luck.choice(replicas)
            .http.request(method, path, headers={"Connection": "close"}, **options)
            .json()
        )

    def total():
        return live.get("/admin/reports/lists").json()["total"]

    for user in range(1_000):
        first, second = (send("GET", f"/users/{user}/top") for _ in range(2))
        assert first["arm"] == second["arm"]
        if luck.random() < {"a": 0.1, "b": 0.3}[first["arm"]]:
            event = {"user": user, "item": "i1", "type": "buy", "list_id": first["list_id"]}
            bought += send("POST", "/events", json=event)["stored"]
    eventually(lambda: total()["lists"] == 2_000, 10)
    found = live.get("/admin/experiments/x").json()
    assert [sum(arm[name] for arm in found["arms"]) for name in ("users", "converted")] == [
        1_000,
        bought,
    ]
    assert found["winner"] == "b"
    send("POST", "/events", json=event | {"user": "last"})
    for replica in replicas:
        replica.kill()
    assert total()["outcomes"] == {"buy": bought + 1}


@only_on("sqlite")
def test_a_replay_waits_for_a_full_cluster_and_says_so(ray_cluster, settings, db, spawn):
    import ray

    store_requests(db, [Posted(events=shop_events())])
    ray.init(address=ray_cluster.address)
    try:
        hog = ray.util.placement_group([{"CPU": 1}] * 2)
        eventually(lambda: not ray.available_resources().get("CPU") and hog.wait(1))
        command = ["evaluate", "--split", "replay", "--folds", "2", "--model", "bayes", "--json"]
        env = environment(settings, ray_address=ray_cluster.address)
        remote = spawn(PALATE, *command, env=env)
        eventually(lambda: "no free cores" in remote.log.read_text())
        ray.util.remove_placement_group(hog)
        assert remote.popen.wait(200) == 0
    finally:
        ray.shutdown()
    [local] = json.loads(run_palate(settings, *command).stdout)
    [on_ray] = json.loads("[" + remote.log.read_text().partition("[")[2])
    assert (on_ray["split"], on_ray["ndcg_at_10"]) == ("replay", local["ndcg_at_10"])
