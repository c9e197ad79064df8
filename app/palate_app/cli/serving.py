"""`serve`, `worker` and `keys`."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated

import typer

from palate_app.cli.console import AsJson, open_store, print_json

Port = Annotated[int, typer.Option(min=1, max=65535)]
_LOWEST_PRIORITY = 19


def serve(
    host: str = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, max=64, help="API processes.")] = 1,
    trainer: Annotated[bool, typer.Option(help="Run a trainer beside the API.")] = True,
    auth: Annotated[bool, typer.Option(help="Ask for a key on the data routes.")] = True,
) -> None:
    """Run the API, with a supervised trainer process beside it."""
    from palate_app.cli.server import listen, run_server

    run_server(listen(host, port), workers, trainer, "keys" if auth else "open")


def worker(
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only check that the database answers.")
    ] = False,
) -> None:
    """Run the trainer alone: it takes jobs from the database and retrains on schedule."""
    if check:
        with open_store():
            return
    if supervised and hasattr(os, "nice"):
        os.nice(_LOWEST_PRIORITY)
    from palate.logs import configure_logs
    from palate_trainer.jobs.worker import Worker

    configure_logs()
    with open_store(create="store and home") as (settings, db):
        trainer = Worker(db, settings)
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: trainer.stop.set())
        if supervised:
            threading.Thread(target=_stop_with_server, args=(trainer.stop,), daemon=True).start()
        trainer.run()


def _stop_with_server(stop: threading.Event) -> None:
    """The server holds our standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    stop.set()


def keys(as_json: AsJson = False) -> None:
    """Show the admin key and the API key, generating any that is not set."""
    from palate.settings import load_settings
    from palate_app.keys import load_keys

    found = load_keys(load_settings())
    if as_json:
        print_json({"admin_key": found.admin, "api_key": found.api})
    else:
        print(f"PALATE_ADMIN_KEY={found.admin}\nPALATE_API_KEY={found.api}")


def secret(file: Path) -> None:
    """Write a random password to a file that only its owner can read, unless it has one."""
    from palate_app.keys import generated_secret

    generated_secret(file)
