"""`backup` and `restore`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palate_app.cli.console import AsJson, open_store, print_json, replacing, show_progress

if TYPE_CHECKING:
    from palate_app.backup import Contents


def backup(file: Path, as_json: AsJson = False) -> None:
    """Write the data, settings and model versions to one archive. The service can stay up."""
    from palate.artefacts.store import ArtefactStore
    from palate_app.backup import write_backup

    with open_store() as (settings, db), replacing(file) as draft, show_progress() as progress:
        contents = write_backup(db, ArtefactStore(settings), draft, progress)
    _report(f"{file} holds", contents, as_json)


def restore(
    file: Path,
    replace: Annotated[
        bool, typer.Option("--replace", "--force", help="Give up what the store holds now.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Put a backup into this store, SQLite or Postgres: all of it or none."""
    from palate.artefacts.store import ArtefactStore
    from palate_app.backup import open_backup, restore_backup

    with (
        open_backup(file) as opened,
        open_store(create="store and home") as (settings, db),
        show_progress() as progress,
    ):
        contents = restore_backup(opened, db, ArtefactStore(settings), replace, progress)
    _report("Restored", contents, as_json)


def _report(start: str, contents: "Contents", as_json: bool) -> None:
    for number, cause in contents.versions_without_files.items():
        print(f"Version {number} is without its files. {cause}", file=sys.stderr)
    if as_json:
        print_json(contents.model_dump())
    else:
        counts = [f"{count:,} {name}" for name, count in contents.rows.items() if count]
        print(f"{start} {', '.join(counts) or 'an empty store'}.")
