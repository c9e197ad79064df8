"""`import`, and `imports` to list them and take one back."""

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from palate.contract.names import DateOrder, Kind
from palate_app.cli.console import (
    AsJson,
    open_store,
    print_json,
    print_table,
    printable,
    request,
    show_progress,
)
from palate_app.cli.data import ScaleOption

if TYPE_CHECKING:
    from palate.contract.admin import ImportedFile, ImportOptions, ImportReport

commands = typer.Typer(help="List imports, and take one back.")
_BAD_LINES_SHOWN = 20


def import_(
    source: Annotated[
        str, typer.Argument(help="A file, a folder or zip, a URL, or a database URL.")
    ],
    kind: Annotated[
        Kind | None, typer.Option(help="What a file holds.", show_default="ratings")
    ] = None,
    event_type: Annotated[
        str | None,
        typer.Option(
            "--type",
            help="Of all the events, or of the rows that rate.",
            show_default="a column, or view",
        ),
    ] = None,
    scale: ScaleOption = None,
    query: Annotated[str | None, typer.Option(help="The SQL to run on a database URL.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=COLUMN,…", help="Columns by name or position: user=customer_no,rating=3."
        ),
    ] = None,
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="If the first row holds names.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Such as cp1252.", show_default="utf-8")
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024.")] = None,
    unrated: Annotated[
        float | None, typer.Option(help="Store rows with this rating as events.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="The one user of a personal export.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Of a workbook.")] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Keep the good lines.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how it is read and what would change.")
    ] = False,
    mirror: Annotated[
        bool, typer.Option("--mirror", help="Also remove what the source no longer has.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Even if that is a large share.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load ratings, events, users or items. All of the input is checked before any is stored."""
    given = locals() | {"type": event_type, "columns": ",".join(columns or ()) or None}
    from palate.contract.admin import ImportOptions

    options = request(ImportOptions, **{name: given[name] for name in ImportOptions.model_fields})
    report = run_import(source, options, query)
    if as_json:
        print_json(report.model_dump(mode="json"))
    else:
        print_report(report)


def run_import(source: str, options: "ImportOptions", query: str | None = None) -> "ImportReport":
    from palate.store.copying import open_copy
    from palate.store.opening import NoStore
    from palate_app.importing.importing import import_source
    from palate_app.importing.sources import open_source, require_source
    from palate_app.scratch import temporary_path

    require_source(source, query)
    with ExitStack() as stack:
        try:
            _, db = stack.enter_context(open_store("nothing" if options.dry_run else "store"))
        except NoStore:
            db = stack.enter_context(open_copy(stack.enter_context(temporary_path())))
        shown = stack.enter_context(ExitStack())

        def confirm(question: str) -> bool:
            shown.close()
            return sys.stdin.isatty() and typer.confirm(f"{question} Go on?", err=True)

        progress = shown.enter_context(show_progress())
        return import_source(db, open_source(source, options, query), options, progress, confirm)


def print_report(report: "ImportReport") -> None:
    lines = [line for file in report.files for line in _reading(file, report.id is None)]
    lines += [
        f"Skipped {b.file} line {b.line}: {b.message}" for b in report.bad_lines[:_BAD_LINES_SHOWN]
    ]
    if len(report.bad_lines) > _BAD_LINES_SHOWN:
        lines.append("… and more.")
    if scale := report.scale_set:
        tense = "is now" if report.id else "would be"
        lines.append(f"The rating scale {tense} {scale.min:g} to {scale.max:g}.")
    if report.id is None:
        lines.append("This was a dry run. Nothing was stored.")
    elif report.new or report.changed or report.removed:
        lines.append(f"To take it back, run `palate imports undo {report.id}`.")
    print("\n".join(map(printable, lines)))


def _reading(file: "ImportedFile", is_dry: bool) -> list[str]:
    outcome = [f"{file.stored:,} {file.kind} {'to store' if is_dry else 'stored'}"]
    cause = "as already stored" if file.kind == "events" else "for a later rating"
    outcome += [f"{file.ignored:,} ignored {cause}"] * bool(file.ignored)
    outcome += [f"{file.skipped:,} skipped"] * bool(file.skipped)
    lines = [f"{file.name}: {file.rows:,} rows read, {', '.join(outcome)}."]
    lines.append(f"  Rows: {_counts(file)}")
    if file.columns:
        lines.append("  Columns: " + ", ".join(f"{f} = {c}" for f, c in file.columns.items()))
        lines.append(f"  Unused: {', '.join(file.unused) or 'none'}")
    if file.first_date and file.last_date:
        lines.append(
            f"  Dates: {file.first_date:%Y-%m-%d %H:%M} to {file.last_date:%Y-%m-%d %H:%M} UTC"
        )
    elif file.columns and file.kind in ("ratings", "events"):
        lines.append("  Dates: none")
    for row in file.sample:
        shown = (f"{name} {str(value)[:60]}" for name, value in row.items() if value is not None)
        lines.append(f"  Read as: {', '.join(shown)}"[:400])
    return lines + [f"  {note}" for note in file.notes]


def _counts(file: "ImportedFile") -> str:
    always, others = ["new", "changed", "unchanged"], ["superseded", "skipped", "removed"]
    return ", ".join(
        f"{n:,} {name}" for name in always + others if (n := getattr(file, name)) or name in always
    )


@commands.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand:
        return
    from palate.store.imports.log import KEPT_DAYS, list_imports

    with open_store() as (_, db):
        found = list_imports(db)
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif not found.imports:
        print(f"There are no imports from the last {KEPT_DAYS} days.")
    else:
        rows = [
            (
                e.id,
                f"{e.updated_at:%Y-%m-%d %H:%M}",
                printable(e.name),
                e.status,
                "; ".join(map(_counts, e.files)),
            )
            for e in found.imports
        ]
        print_table(None, ["Import", "When (UTC)", "Of", "Status", "Rows"], rows)


@commands.command()
def undo(
    number: Annotated[
        int | None, typer.Argument(metavar="[ID]", min=1, max=2**31 - 1, show_default="the latest")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Restore what an import changed. What has been written since is left alone."""
    from palate.store.imports.undoing import undo_import

    with open_store() as (_, db):
        done = undo_import(db, number)
    if as_json:
        print_json(done.model_dump())
        return
    print(
        printable(f"Import {done.id}, of {done.name}, is undone: {done.restored:,} rows restored.")
    )
    notes = [f"{done.kept:,} rows have been written since, and were left alone."] * bool(done.kept)
    print(*notes, *done.notes, sep="\n", end="\n" * bool(notes or done.notes))
