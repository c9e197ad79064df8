import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import psycopg
import yaml

from tests.support import (
    ADMIN,
    PALATE,
    ROOT,
    environment,
    eventually,
    fill,
    free_port,
    need,
    only_on,
    run_palate,
    slow_on_postgres,
    trained,
)


@slow_on_postgres
def test_movielens_from_import_to_lists(serve, settings, real_data):
    assert "scale is now 1 to 5" in run_palate(settings, "import", real_data / "ml-100k").stdout
    http = serve().http
    trained(http, model="mf-mpc", params={}, evaluate=True)
    assert 3.5 < http.get("/predict?user=1&item=50").json()["rating"] <= 5
    http.post("/ratings", json=[{"user": "new", "item": item, "rating": 5} for item in (1, 71, 95)])
    titles = [entry["title"] for entry in http.get("/users/new/top").json()["items"]]
    assert "Beauty and the Beast (1991)" in titles
    assert "Toy Story (1995)" not in titles


@only_on("sqlite")
def test_workers_share_metrics_and_arrays_and_die_with_the_server(serve, db, tmp_path):
    fill(db)
    server = serve("--workers", 2, retrain_minutes=60)
    family = psutil.Process(server.popen.pid).children()

    def mapped():
        paths = [
            {m.path for m in child.memory_maps() if m.path.endswith("/picks.vectors")}
            for child in family
        ]
        return [each for each in paths if each]

    first, second = eventually(lambda: len(mapped()) == 2 and mapped(), 180)
    assert first == second
    for n in range(40):
        httpx.get(f"{server.url}/users/u{n}/top", headers=ADMIN).raise_for_status()
        httpx.get(f"{server.url}/odd{n}?key=admin-key", headers=ADMIN)
    server.http.get("/users/u1/ratings")
    counted = 'palate_requests_total{method="GET",route="/users/{id}/top",status="200"} 40.0'
    metrics = eventually(lambda: counted in (text := server.http.get("/metrics").text) and text)
    assert 'route="/users/{id}/ratings"' in metrics
    assert "palate_model_version 1.0" in metrics
    assert "odd" not in metrics
    [scratch] = tmp_path.glob("palate-*")
    shutil.rmtree(scratch, ignore_errors=True)  # As a cleaner of the temporary folder would.
    eventually(lambda: counted in server.http.get("/metrics").raise_for_status().text, 10)

    assert "admin-key" not in (log := server.log.read_text())
    assert any("palate keys" in json.loads(line)["event"] for line in log.splitlines())
    server.popen.kill()
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in family))


@only_on("sqlite")
def test_the_readme_and_the_examples_work_on_an_empty_store(serve, settings):
    server = serve()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    script = "set -e\n" + "".join(block for block in blocks if "curl" in block)
    script = script.replace("http://127.0.0.1:8000", server.url).replace("uv run palate", PALATE)
    env = environment(settings)
    answers = subprocess.check_output(["bash", "-c", script], env=env, text=True)
    assert '"stored":3' in answers
    assert '"basis":"ratings"' in answers
    assert '"items":[{"item":' in answers
    for example in (ROOT / "docs/examples").glob("*.py"):
        output = subprocess.check_output([sys.executable, example, server.url], env=env, text=True)
        assert "because of" in output


def test_compose_accepts_the_file():
    command = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    works = shutil.which(command[0]) and not subprocess.run([*command, "version"]).returncode
    need(works, "Docker Compose is not installed")
    resolved = json.loads(
        subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT)
    )
    ports = [
        (name, port["host_ip"])
        for name, s in resolved["services"].items()
        for port in s.get("ports", [])
    ]
    assert ports == [("api", "127.0.0.1")]


def test_the_image_starts_commands_in_a_folder_that_its_user_owns():
    image = (ROOT / "Dockerfile").read_text().rpartition("FROM ")[2]
    owned = re.search("install --directory --owner palate (.*)", image)[1].split()
    assert re.findall("WORKDIR (.*)", image)[-1] in owned


def test_the_compose_commands_run_as_processes(spawn, own_postgres, tmp_path):
    port, text = free_port(), (ROOT / "docker-compose.yml").read_text()
    local = {
        "/secrets": f"{tmp_path}/secrets",
        "/data": f"{tmp_path}/data",
        "@postgres": "@127.0.0.1",
    }
    local |= {"5432": str(own_postgres.port), "8000": str(port), "0.0.0.0": "127.0.0.1"}
    services = yaml.safe_load(re.sub("|".join(local), lambda found: local[found[0]], text))[
        "services"
    ]
    path = f"{Path(PALATE).parent}:{own_postgres.programs}"

    def env(name):
        return {"PATH": path, "TMPDIR": str(tmp_path), **services[name].get("environment", {})}

    (tmp_path / "secrets").mkdir()
    subprocess.run(services["password"]["command"], env=env("password"), check=True)
    given = env("postgres")
    url = own_postgres.create(
        given["POSTGRES_USER"], Path(given["POSTGRES_PASSWORD_FILE"]).read_text()
    )
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {given['POSTGRES_DB']}")
    spawn(*services["trainer"]["command"], env=env("trainer"))
    http = spawn(*services["api"]["command"], env=env("api")).serving(port).http
    for name in ("postgres", "api", "trainer"):
        proxied = env(name) | {"HTTP_PROXY": f"http://127.0.0.1:{free_port()}"}
        subprocess.run(services[name]["healthcheck"]["test"][1:], env=proxied, check=True)
    keys = json.loads(subprocess.check_output(["palate", "keys", "--json"], env=env("api")))
    assert http.get("/items").status_code == 401
    http.headers["Authorization"] = f"Bearer {keys['admin_key']}"
    http.post("/ratings", json={"user": "a", "item": "b", "rating": 5}).raise_for_status()
    eventually(lambda: http.get("/predict?user=a&item=b").is_success, 180)
