import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import free_port, need

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


class Postgres:
    """A server of the test's own, which it may stop. It asks for a password."""

    def __init__(self, folder, programs):
        self.folder, self.programs, self.port = folder, programs, free_port()
        self.user = "postgres" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)

    def run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        return subprocess.run(command, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL)

    def create(self, user, password):
        (self.folder / "password").write_text(password)
        options = ["--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        self.run("initdb", f"--username={user}", *options).check_returncode()
        self.start()
        return f"postgres://{user}:{password.strip()}@127.0.0.1:{self.port}/postgres"

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''"
        self.run("pg_ctl", "-l", "log", "-o", options, "-w", "start").check_returncode()

    def stop(self):
        self.run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def own_postgres():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = need(next(filter(None, found), None), "Postgres is not installed")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder), Path(initdb).parent)
        yield server
        server.stop()


@pytest.fixture
def mount():
    """Run `mount` with the last argument as its target, and undo it afterwards."""
    targets = []

    def run(*arguments):
        done = subprocess.run(["mount", *map(str, arguments)], capture_output=True)
        need(done.returncode == 0, "mounting a file system takes root")
        targets.append(arguments[-1])

    yield run
    for target in targets:
        subprocess.run(["umount", "--lazy", target], capture_output=True)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    found = need(next(filter(None, map(shutil.which, names)), None), "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        expect.set_options(timeout=60_000)
        yield playwright.chromium.launch(executable_path=found, args=QUIET)
