"""What the commands share: the store, requests from options, progress and output."""

import gzip
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal, TypeVar, cast

import typer

from palate.errors import InvalidInput, checked
from palate.progress import Progress

if TYPE_CHECKING:
    from pydantic import BaseModel

    from palate.settings import Settings
    from palate.store import Database

_Request = TypeVar("_Request", bound="BaseModel")
_SECONDS_BETWEEN_LINES = 3

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@contextmanager
def open_store(
    create: Literal["nothing", "store", "store and home"] = "nothing",
) -> Iterator[tuple["Settings", "Database"]]:
    """A new store comes with a home. Beside an old one, a missing home means the wrong folder,
    unless the command is one that a new machine starts with."""
    from palate.settings import load_settings
    from palate.store.opening import NoStore, open_database, store_address

    settings = load_settings()
    try:
        db = open_database(settings)
    except NoStore:
        if create == "nothing":
            raise
        db = open_database(settings, create=True)
        print(f"Created a new, empty store at {store_address(settings)}.", file=sys.stderr)
        create = "store and home"
    with closing(db):
        is_needed = not (settings.artefacts and settings.admin_key and settings.api_key)
        if create == "store and home" and is_needed and not settings.home.exists():
            settings.make_home()
            print(f"Created a new home at {settings.home.resolve()}.", file=sys.stderr)
        yield settings, db


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft in a folder beside the file, moved over it once whole: a failure spares the old."""
    if not file.parent.is_dir():
        raise InvalidInput(f"There is no folder {file.parent}.")
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        yield (draft := Path(folder) / file.name)
        with draft.open("ab") as written:
            os.fsync(written.fileno())
        draft.replace(file)


@contextmanager
def writing(file: Path) -> Iterator[IO[bytes]]:
    """As `replacing`, open, and compressed if the name ends in .gz."""
    with (
        replacing(file) as draft,
        gzip.open(draft, "wb", 6) if file.suffix == ".gz" else draft.open("wb") as target,
    ):
        yield cast(IO[bytes], target)


def request(schema: type[_Request], **options: Any) -> _Request:
    """Check options with the schema of the command's HTTP twin. None leaves the default."""
    return checked(schema, {name: value for name, value in options.items() if value is not None})


def parse_assignments(assignments: Sequence[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or ()]
    if not all(equals for _, equals, _ in pairs):
        raise InvalidInput("Write each --set as KEY=VALUE, such as --set factors=20.")
    return {key.strip(): value for key, _, value in pairs}


@contextmanager
def show_progress() -> Iterator[Progress]:
    """On stderr: a bar on a terminal, and otherwise a line every few seconds."""
    if not sys.stderr.isatty():
        shown = ("", time.monotonic())

        def line(share: float, stage: str) -> None:
            nonlocal shown
            # Work that fails at once should print only its error.
            is_news = stage != shown[0] and share > 0.03
            if is_news or time.monotonic() > shown[1] + _SECONDS_BETWEEN_LINES:
                print(f"{share:4.0%} {stage}", file=sys.stderr)
                shown = (stage, time.monotonic())

        yield Progress(line)
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.SpinnerColumn(), progress.TextColumn("{task.description}", markup=False))
    bar = (progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn())
    with progress.Progress(*columns, *bar, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Starting", total=1)
        yield Progress(
            lambda share, stage: display.update(task, completed=share, description=stage)
        )


def printable(text: str) -> str:
    """A file's text must not command the terminal."""
    return "".join(each if each.isprintable() else " " for each in text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(title: str | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(figure, row))
    Console(markup=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(table)


def figure(value: Any) -> str:
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
