"""`recommend`: every user's list, in one file."""

from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from palate.contract.names import RankBy, Seen
from palate.progress import Progress
from palate_app.cli.console import open_store, request, show_progress, writing

if TYPE_CHECKING:
    from palate_app.serving.everyone import Order

_Texts = list[str] | None
_TASKS_WORTH_A_PROCESS, _TASKS_A_CORE = 4, 4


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
    from palate.store.users import last_user_key
    from palate_app import exporting
    from palate_app.serving.everyone import USERS_IN_A_TASK, place_order

    options, file_format = request(ListOptions, **given), exporting.format_of(file.name)
    with open_store() as (settings, db), writing(file) as target, show_progress() as progress:
        order = place_order(db, settings, options)
        tasks = range(1, last_user_key(db) + 1, USERS_IN_A_TASK)
        with closing(_blocks(order, tasks, progress.part(0, 1, "Making lists"))) as blocks:
            count = exporting.write_table(order.fields, blocks, file_format, target)
    print(f"{file}: {count:,} recommendations written.")


def _blocks(order: "Order", tasks: range, progress: Progress) -> Generator[Any, None, None]:
    """A few tasks for each core at a time, so that memory does not grow with the users."""
    from palate_app.serving.everyone import make_lists
    from palate_trainer.cluster import open_runner

    with open_runner(order.settings, processes=len(tasks) // _TASKS_WORTH_A_PROCESS) as runner:
        step = _TASKS_A_CORE * runner.slots
        for first in range(0, len(tasks), step):
            part = progress.part(first / len(tasks), min((first + step) / len(tasks), 1))
            yield from runner.map(make_lists, order, tasks[first : first + step], part)
