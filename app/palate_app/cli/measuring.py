"""`report` and `experiments`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from palate.errors import invalid_fields
from palate_app.cli.console import AsJson, open_store, print_json, print_table, printable

if TYPE_CHECKING:
    from palate.contract.measuring import Experiment

commands = typer.Typer(help="List, start, show and stop experiments.")


def report(days: Annotated[int, typer.Option(min=1)] = 30, as_json: AsJson = False) -> None:
    """Show what lists led to, and how each version did on what came after it."""
    from palate.store.reports import report_accuracy, report_lists

    with open_store() as (_, db):
        lists, accuracy = report_lists(db, days), report_accuracy(db, 20)
    if as_json:
        print_json(
            {"lists": lists.model_dump(mode="json"), "accuracy": accuracy.model_dump(mode="json")}
        )
        return
    rows = [
        (
            *(row.day, row.scenario, row.model_version, f"{row.lists:,}"),
            printable(", ".join(f"{count:,} {kind}" for kind, count in row.outcomes.items())),
            f"{row.value:,.2f}",
            *(f"{share:.0%}" for share in (row.coverage, row.popular_share, row.new_share)),
        )
        for row in lists.rows
    ]
    shares = ["Items shown", "Most popular", "New"]
    print_table(
        "Lists", ["Day", "Scenario", "Version", "Lists", "Outcomes", "Value", *shares], rows
    )
    figures = [
        (
            *(row.model_version, f"{row.until:%Y-%m-%d %H:%M}", row.questions, row.ndcg_at_10),
            *(row.simple_ndcg_at_10, row.ratings, row.rmse, row.baseline_rmse),
        )
        for row in accuracy.rows
    ]
    header = ["Version", "Until (UTC)", "Lists", "nDCG@10", "Simple list's", "Ratings", "RMSE"]
    print_table("Live accuracy", [*header, "Baseline's"], figures)


@commands.callback(invoke_without_command=True)
def _list(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand:
        return
    from palate.store.experiments import list_experiments

    with open_store() as (_, db):
        found = list_experiments(db)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        rows = [(each.name, each.status, printable(each.verdict)) for each in found.experiments]
        print_table(None, ["Experiment", "Status", "Verdict"], rows)


@commands.command()
def start(
    file: Annotated[Path, typer.Argument(help="JSON, as for POST /admin/experiments.")],
    as_json: AsJson = False,
) -> None:
    """Start an experiment."""
    from pydantic import ValidationError

    from palate.contract.measuring import NewExperiment
    from palate_app.serving.options import start_experiment

    try:
        new = NewExperiment.model_validate_json(file.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
    with open_store() as (_, db):
        _print(start_experiment(db, new), as_json)


@commands.command()
def show(name: str, as_json: AsJson = False) -> None:
    """Show how an experiment stands."""
    from palate.store.experiments import get_experiment

    with open_store() as (_, db):
        _print(get_experiment(db, name), as_json)


@commands.command()
def stop(
    name: str,
    keep: Annotated[str | None, typer.Option(help="An arm to adopt.")] = None,
    as_json: AsJson = False,
) -> None:
    """End an experiment."""
    from palate.store.experiments import stop_experiment

    with open_store() as (_, db):
        _print(stop_experiment(db, name, keep), as_json)


def _print(experiment: "Experiment", as_json: bool) -> None:
    if as_json:
        print_json(experiment.model_dump(mode="json"))
        return
    print(printable(f"{experiment.name} is {experiment.status}. {experiment.verdict}"))
    rows = [
        (
            *(printable(arm.name), f"{arm.users:,}", f"{arm.converted:,}"),
            None if arm.rate is None else f"{arm.rate:.1%}",
            None if arm.lift is None else f"{arm.lift:+.1%}",
            arm.interval and "{:+.1%} to {:+.1%}".format(*arm.interval),
        )
        for arm in experiment.arms
    ]
    print_table(None, ["Arm", "Users", "Reached the goal", "Rate", "Lift", "Interval"], rows)
