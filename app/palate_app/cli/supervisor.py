"""A trainer process beside the server, restarted if it dies."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)
_GRACE_SECONDS = 5


@contextmanager
def supervised_trainer() -> Iterator[None]:
    # -P keeps the working directory, and so the user's own modules, off the import path.
    command = [sys.executable, "-P", "-m", "palate_app.cli.main", "worker", "--supervised"]
    # A copy, since starting a process fails if another thread changes the environment meanwhile.
    environment = dict(os.environ)
    stopping = threading.Event()

    def run_once() -> str:
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
            while process.poll() is None and not stopping.wait(0.2):
                pass
            process.terminate()
            try:
                process.wait(_GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        return f"stopped with status {process.returncode}"

    def supervise() -> None:
        while not stopping.is_set():
            try:
                outcome = run_once()
            except OSError as error:
                outcome = f"could not start: {error.strerror}"
            if not stopping.wait(1):
                log.error(f"The trainer {outcome}. Restarting it.")

    thread = threading.Thread(target=supervise, name="palate-supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
