"""`demo`: import, train and serve in a home of its own."""

import os
import tempfile
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlencode

import typer

from palate_app.cli.console import open_store, request
from palate_app.cli.data import ScaleOption
from palate_app.cli.imports import run_import
from palate_app.cli.serving import Port
from palate_app.cli.training import print_version, train_now

if TYPE_CHECKING:
    from palate.store import Database

_NOT_THE_DEMOS = ("DATABASE_URL", "DATABASE_PASSWORD_FILE", "ARTEFACTS", "ADMIN_KEY", "API_KEY")


def demo(
    source: Annotated[str | None, typer.Argument(help="As for `import`.")] = None,
    scale: ScaleOption = None,
    port: Port = 8000,
) -> None:
    """Import, train and serve without keys on the data routes. Nothing is kept afterwards."""
    from palate.contract.admin import ImportOptions
    from palate.job_requests import TrainRequest
    from palate_app.cli.demo_data import write_catalogue
    from palate_app.cli.server import listen, run_server
    from palate_app.keys import load_keys

    listener = listen("127.0.0.1", port)
    with tempfile.TemporaryDirectory(prefix="palate-demo-") as home:
        os.environ["PALATE_HOME"] = home
        for name in _NOT_THE_DEMOS:
            os.environ.pop(f"PALATE_{name}", None)
        if source is None:
            print(
                "With no source given, the demo uses generated films, users, ratings and events.",
                flush=True,
            )
        with open_store(create="store") as (settings, db):
            for kind, path in [(None, source)] if source else write_catalogue(settings.home):
                for file in run_import(path, request(ImportOptions, kind=kind, scale=scale)).files:
                    print(f"{file.stored:,} {file.kind} stored.")
            print("Training. The first run also compiles, which takes a little longer.", flush=True)
            print_version(train_now(db, settings, TrainRequest()))
            address, key = f"http://127.0.0.1:{port}", load_keys(settings).admin
            print(_invitation(db, address, key, is_generated=source is None), flush=True)
        listener.listen()  # From here a request waits for the server instead of being refused.
        run_server(listener, workers=1, trainer=True, access="demo")


def _invitation(db: "Database", address: str, admin_key: str, is_generated: bool) -> str:
    from palate.store.items import list_items
    from palate.store.users import list_users

    user, item = list_users(db, None, 1).users[0].id, list_items(db, None, None, 1).items[0].id
    top = f"{address}/users/{quote(user, safe='')}/top"
    ruled = f"\n  curl '{top}?filter=streaming+AND+minutes<100&max_per=studio:2'" * is_generated
    # A browser never sends what follows the #, so the key reaches no server's log.
    return f"""
Dashboard, signed in:  {address}/#key={admin_key}
API reference:         {address}/docs

Requests to try:
  curl '{top}?n=5&explain=true'{ruled}
  curl '{address}/top?n=5&rank_by=trending'
  curl '{address}/predict?{urlencode({"user": user, "item": item})}'
  curl '{address}/items/{quote(item, safe="")}/similar?n=5'

Ctrl+C stops the demo and deletes its data.
"""
