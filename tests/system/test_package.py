"""Palate as it is installed, beside a project that uses the commonest names for its own code."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, check_demo, environment, eventually, free_port, only_on, trained

pytestmark = pytest.mark.slow
THEIR_FILES = ["app/api/main.py", "app/cli/main.py", "trainer/worker.py", "migrations/env.py"]


def uv(*arguments):
    subprocess.run(["uv", *map(str, arguments), "--quiet"], check=True, cwd=ROOT.parent)


class Environment:
    def __init__(self, folder):
        self.folder = folder
        uv("venv", "--python", sys.executable, folder)
        [self.packages] = folder.glob("lib/*/site-packages")

    def install(self, *arguments):
        uv("pip", "install", "--python", self.folder, *arguments)

    def uninstall(self, name):
        uv("pip", "uninstall", "--python", self.folder, name)

    def run(self, code):
        command = [self.folder / "bin/python", "-c", code]
        return subprocess.check_output(command, text=True, cwd=self.folder).strip()


@pytest.fixture
def venv(tmp_path):
    return Environment(tmp_path / "install")


def pinned(package):
    return "--constraint", ROOT / "constraints.txt", package


def write_their_project(folder):
    for name in THEIR_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for package in Path(name).parents[:-1]:
            (folder / package / "__init__.py").touch()
        (folder / name).write_text("raise SystemExit('theirs')")


@only_on("sqlite")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_read_only_beside_a_project_and_leaves_it_whole(
    source, venv, spawn, settings, mount, tmp_path
):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        uv("build", "--out-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    for folder in (venv.packages, tmp_path / "project"):
        write_their_project(folder)
    venv.install(*pinned(package))
    ours = "import importlib.metadata as m; print(*(f.parts[0] for f in m.files('palate')))"
    assert all(name.startswith(("palate", "..")) for name in venv.run(ours).split())

    mount("--bind", "-o", "ro", venv.folder, venv.folder)
    no_home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(venv.folder))
    env = environment(settings) | no_home | {"PYTHONPATH": str(tmp_path / "project")}
    check_demo(spawn, [venv.folder / "bin/palate"], env, tmp_path)
    subprocess.run(["umount", venv.folder], check=True)
    venv.uninstall("palate")
    assert all("theirs" in (venv.packages / name).read_text() for name in THEIR_FILES)


@only_on("sqlite")
@pytest.mark.parametrize("source", [ROOT / "client", f"git+{ROOT.as_uri()}#subdirectory=client"])
def test_the_client_installs_alone_and_beside_the_whole(source, venv, live):
    call = f"from palate import Client; print(Client('{live.base_url}', 'api-key').top('u1').basis)"
    venv.install("--compile-bytecode", *pinned(source))
    assert sum(file.stat().st_size for file in venv.packages.rglob("*")) < 25e6
    assert venv.run(call) == "ratings"
    for removed, kept in [("palate", "palate_client"), ("palate-client", "palate")]:
        venv.install("--no-deps", ROOT)
        venv.uninstall(removed)
        assert venv.run(f"{call}; print(Client.__module__.split('.')[0])") == f"ratings\n{kept}"


@only_on("sqlite")
def test_the_lowest_declared_versions_work(venv, spawn, settings, postgres_url, tmp_path):
    venv.install("--resolution", "lowest-direct", "--requirement", ROOT / "pyproject.toml")
    venv.install("--no-deps", ROOT)
    command, env = venv.folder / "bin/palate", environment(settings, database_url=postgres_url)
    rows = (f"u{n % 23},i{n % 29},{1 + n % 5},2024-01-{1 + n % 28:02}\n" for n in range(400))
    (tmp_path / "ratings.csv").write_text("".join(rows))
    for arguments in [
        "import ratings.csv",
        "export ratings.parquet",
        "import ratings.parquet",
        "tune --model baseline --trials 2",
        "evaluate --folds 2 --report report.html",
    ]:
        subprocess.run([command, *arguments.split()], env=env, cwd=tmp_path, check=True)
    port = free_port()
    http = spawn(command, "serve", "--port", port, "--workers", 2, env=env).serving(port).http
    trained(http)
    for path in ["/users/u1/top?explain=true", "/items/i1/similar", "/metrics", "/openapi.json"]:
        assert eventually(lambda path=path: http.get(path).is_success)
    call = f"from palate import Client; print(Client('{http.base_url}', 'api-key').rate(1, 1, 1))"
    assert venv.run(call) == "stored=1 ignored=0"
    check_demo(spawn, [command], environment(settings), tmp_path)


@pytest.mark.parametrize("platform", ["x86_64-apple-darwin", "aarch64-apple-darwin", "windows"])
def test_the_newest_numba_that_is_allowed_has_a_wheel(platform):
    def numba(*options):
        command = ["uv", "pip", "compile", ROOT / "pyproject.toml", "--python-platform", platform]
        pins = subprocess.check_output([*command, "--quiet", *options], text=True, cwd=ROOT.parent)
        return [line for line in pins.splitlines() if line.startswith(("numba", "llvmlite"))]

    assert numba() == numba("--only-binary", ":all:") != []
