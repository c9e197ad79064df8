"""`import`, `export` and `settings`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from palate_app.cli.console import AsJson, open_store, print_json, request, show_progress, writing

if TYPE_CHECKING:
    from palate.contract.admin import ImportOptions, ImportReport

Kind = Literal["ratings", "events", "users", "items"]
ScaleOption = Annotated[
    str | None, typer.Option(metavar="MIN:MAX", help="The range that ratings lie in.")
]
_BAD_LINES_SHOWN = 20


def import_(
    source: Annotated[
        str, typer.Argument(help="A file, a MovieLens folder or zip, a URL, or a database URL.")
    ],
    kind: Annotated[
        Kind | None, typer.Option(help="What a file holds.", show_default="ratings")
    ] = None,
    event_type: Annotated[
        str | None,
        typer.Option("--type", help="Of all the events.", show_default="a column, or view"),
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
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
    ] = None,
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Keep the good lines.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load ratings, events, users or items. All of the input is checked before any is stored."""
    from palate.contract.admin import ImportOptions

    options = request(
        ImportOptions,
        kind=kind,
        type=event_type,
        scale=scale,
        columns=",".join(columns or ()) or None,
        header=header,
        encoding=encoding,
        date_order=date_order,
        skip_bad=skip_bad,
    )
    report = import_source(source, options, query)
    if as_json:
        print_json(report.model_dump())
    else:
        print_report(report)


def import_source(
    source: str, options: "ImportOptions", query: str | None = None
) -> "ImportReport":
    from palate_app.importing.importing import import_parts
    from palate_app.importing.sources import open_source

    with (
        open_source(source, options, query) as parts,
        open_store(create="store") as (_, db),
        show_progress() as progress,
    ):
        return import_parts(db, parts, options, progress)


def print_report(report: "ImportReport") -> None:
    for file in report.files:
        outcome = [f"{file.stored:,} {file.kind} stored"]
        cause = "as already stored" if file.kind == "events" else "for a later rating"
        outcome += [f"{file.ignored:,} ignored {cause}"] * bool(file.ignored)
        outcome += [f"{file.skipped:,} skipped"] * bool(file.skipped)
        print(f"{file.name}: {file.rows:,} rows read, {', '.join(outcome)}.")
    for bad in report.bad_lines[:_BAD_LINES_SHOWN]:
        print(f"Skipped {bad.file} line {bad.line}: {bad.message}")
    if report.skipped > _BAD_LINES_SHOWN:
        print(f"… and {report.skipped - _BAD_LINES_SHOWN:,} more.")
    if report.scale_set:
        print(f"The rating scale is now {report.scale_set.min:g} to {report.scale_set.max:g}.")


def export(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .tsv, .jsonl or .parquet, then .gz.")],
    kind: Kind = "ratings",
) -> None:
    """Write ratings, events, users or items to a file."""
    from palate_app import exporting

    file_format = exporting.format_of(file.name)
    with open_store() as (_, db), writing(file) as target:
        count = exporting.export(db, kind, file_format, target)
    print(f"{file}: {count:,} {kind} written.")


def settings(
    scale: ScaleOption = None,
    liked_above: Annotated[float | None, typer.Option(help="Ratings above this are likes.")] = None,
    goal: Annotated[
        str | None,
        typer.Option(metavar="TYPE,…", help="The events that count as success; '' for all."),
    ] = None,
    accept_partial_imports: Annotated[
        bool,
        typer.Option("--accept-partial-imports", help="Train on what interrupted imports stored."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show or set the rating scale, the liked threshold and the goal."""
    from palate.contract.admin import SettingsChange
    from palate.scale import Scale
    from palate.store.stats import change_settings

    bounds = Scale.parse(scale) if scale else None
    change = request(
        SettingsChange,
        scale=bounds and {"min": bounds.low, "max": bounds.high},
        liked_above=liked_above,
        goal=None if goal is None else [name for name in goal.split(",") if name.strip()],
        accept_partial_imports=accept_partial_imports,
    )
    with open_store(create="store" if scale or goal else "nothing") as (_, db):
        now = change_settings(db, change)
    if as_json:
        print_json(now.model_dump())
    else:
        assumed = "" if now.scale_is_set else " (assumed until an import or --scale sets it)"
        print(f"Scale: {now.scale.min:g} to {now.scale.max:g}{assumed}")
        print(f"Liked: above {now.liked_above:g}")
        print(f"Goal: {', '.join(now.goal) or 'liked ratings and all events'}")
