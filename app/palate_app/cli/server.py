"""The server's processes: uvicorn's workers, and the trainer beside them."""

import logging
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from palate.artefacts.store import ArtefactStore
from palate.errors import PalateError, Unavailable
from palate.logs import configure_logs
from palate.settings import load_settings
from palate.store import open_database
from palate_app.api.launch import AccessMode, Launch
from palate_app.api.protocol import ImpatientProtocol
from palate_app.cli.console import open_store
from palate_app.cli.supervisor import supervised_trainer
from palate_app.keys import load_keys

log = logging.getLogger(__name__)
_GRACE_SECONDS = 20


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
    with open_store(create="store and home") as (settings, _):
        load_keys(settings)
        ArtefactStore(settings)
    host, port = listener.getsockname()[:2]
    about_keys = "" if access == "demo" else " Run `palate keys` to see the keys."
    log.info(f"Starting on http://{host}:{port}.{about_keys}")
    config = uvicorn.Config(
        "palate_app.api.main:create_app",
        factory=True,
        workers=workers,
        http=ImpatientProtocol,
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
        _closing_last(),
        supervised_trainer() if trainer else nullcontext(),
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
def _closing_last() -> Iterator[None]:
    """Only SQLite's last connection folds its log into the file. Two that close together may each
    leave that to the other, and a killed process leaves it undone."""
    try:
        yield
    finally:
        with suppress(PalateError):
            if (settings := load_settings()).uses_sqlite:
                open_database(settings).close()
