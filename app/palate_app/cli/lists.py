"""`recommend`: every user's list, in one file."""

from pathlib import Path
from typing import Annotated

import typer

from palate.contract.names import RankBy, Seen
from palate_app.cli.console import open_store, request, show_progress, writing

_Texts = list[str] | None


def recommend(
    file: Annotated[Path, typer.Argument(help="Ends in .csv, .tsv, .jsonl or .parquet, then .gz.")],
    n: Annotated[int | None, typer.Option("--n", "-n", show_default="10")] = None,
    offset: int | None = None,
    scenario: Annotated[str | None, typer.Option(help="A saved set of options.")] = None,
    rank_by: RankBy | None = None,
    at: Annotated[
        str | None, typer.Option(help="When they will be read.", show_default="now")
    ] = None,
    seen: Seen | None = None,
    seen_as: Annotated[str | None, typer.Option(metavar="TYPE")] = None,
    genre: _Texts = None,
    exclude: _Texts = None,
    candidates: _Texts = None,
    filter: Annotated[_Texts, typer.Option(help="Such as 'price < 50 AND in_stock'.")] = None,
    boost: Annotated[_Texts, typer.Option(metavar="FACTOR:CONDITION")] = None,
    max_per: Annotated[_Texts, typer.Option(metavar="NAME:COUNT")] = None,
    novelty: float | None = None,
    diversity: float | None = None,
    explore: float | None = None,
    explain: Annotated[bool | None, typer.Option("--explain", help="Add the reasons.")] = None,
) -> None:
    """Write every user's list, a row an item. The options are those of a list in the API."""
    given = {name: value for name, value in locals().items() if name != "file"}
    from palate.contract.schemas import ListOptions
    from palate_app import exporting
    from palate_app.serving.everyone import lists_for_everyone

    options, file_format = request(ListOptions, **given), exporting.format_of(file.name)
    with open_store() as (settings, db), writing(file) as target, show_progress() as progress:
        fields, blocks = lists_for_everyone(db, settings, options, progress)
        count = exporting.write_table(fields, blocks, file_format, target)
    print(f"{file}: {count:,} recommendations written.")
