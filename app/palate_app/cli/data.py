"""`export` and `settings`."""

from pathlib import Path
from typing import Annotated

import typer

from palate.contract.names import Kind
from palate_app.cli.console import AsJson, open_store, print_json, request, writing

ScaleOption = Annotated[
    str | None, typer.Option(metavar="MIN:MAX", help="The range that ratings lie in.")
]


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
