"""The server's processes: uvicorn's workers, and a trainer that is restarted if it dies."""

import logging
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from app.api.launch import AccessMode, Launch
from app.cli.console import open_store
from palate.artefacts import ArtefactStore
from palate.errors import Unavailable
from palate.keys import load_keys
from palate.logs import configure_logs

log = logging.getLogger(__name__)
_GRACE_SECONDS = 20
_TRAINER_GRACE_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a clash shows before any slow work."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        raise Unavailable(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port."
        ) from None
    return listener


def run_server(listener: socket.socket, workers: int, trainer: bool, access: AccessMode) -> None:
    configure_logs()
    # Once here, so that a bad setting is one line rather than a traceback from every worker.
    with open_store() as (settings, _):
        load_keys(settings)
        ArtefactStore(settings)
    host, port = listener.getsockname()[:2]
    about_keys = "" if access == "demo" else " Run `palate keys` to see the keys."
    log.info(f"Starting on http://{host}:{port}.{about_keys}")
    config = uvicorn.Config(
        "app.api.main:create_app",
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,  # Paths hold users' ids.
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        timeout_worker_healthcheck=60,
    )
    # uvicorn raises the signal again once it has drained; leave by way of the clean-up below.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with (
        tempfile.TemporaryDirectory(prefix="palate-", ignore_cleanup_errors=True) as scratch,
        _supervised_trainer() if trainer else nullcontext(),
    ):
        Launch(access=access, scratch=Path(scratch)).to_environment()
        if workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            server = uvicorn.Server(config)
            server.run([listener])
            if not server.started:
                raise Unavailable("The server could not start. The log above says why.")


@contextmanager
def _supervised_trainer() -> Iterator[None]:
    # -P keeps the working directory, which may hold the user's own `app`, off the import path.
    command = [sys.executable, "-P", "-m", "app.cli.main", "worker", "--supervised"]
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
                while process.poll() is None and not stopping.wait(0.2):
                    pass
                process.terminate()
                try:
                    status = process.wait(_TRAINER_GRACE_SECONDS)
                except subprocess.TimeoutExpired:
                    process.kill()
            if not stopping.wait(1):
                log.error(f"The trainer stopped with status {status}. Restarting it.")

    thread = threading.Thread(target=supervise, name="palate-supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
