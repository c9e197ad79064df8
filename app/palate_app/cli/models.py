"""`models`: list, activate and delete versions."""

from typing import Any

import typer

from palate_app.cli.console import AsJson, open_store, print_json, print_table

commands = typer.Typer(help="List, activate and delete model versions.")


@commands.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_(as_json)


@commands.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show the versions, newest first."""
    from palate.store.versions import list_versions

    with open_store() as (_, db):
        found = list_versions(db)
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    if not found.models:
        print("There are no versions yet. Run `palate train`.")
        return
    rows = [
        (
            *(each.version, each.model, f"{each.created_at:%Y-%m-%d %H:%M}"),
            *(f"{count:,}" for count in (each.data.ratings, each.data.events)),
            *_figures(each.metrics or {}),
            each.load_error
            or ("live, pinned" if each.pinned else "live" if each.live else each.held_back or ""),
        )
        for each in found.models
    ]
    tests = ["Test", "RMSE", "Baseline's", "nDCG@10", "Simple list's"]
    print_table(None, ["Version", "Model", "Trained (UTC)", "Ratings", "Events", *tests, ""], rows)


def _figures(scores: dict[str, Any]) -> list[Any]:
    """Versions are tested on different data, so each figure has its yardstick beside it."""
    simple = scores.get("simple_ndcg_at_10", scores.get("most_liked_ndcg_at_10"))
    split = scores.get("split", "random" if scores else None)
    return [split, *map(scores.get, ("rmse", "baseline_rmse", "ndcg_at_10")), simple]


@commands.command()
def activate(version: int = typer.Argument(min=1, max=2**31 - 1)) -> None:
    """Serve this version. A rollback pins it until you train or activate again."""
    from palate import lifecycle
    from palate.artefacts.store import ArtefactStore

    with open_store() as (settings, db):
        live = lifecycle.activate(db, ArtefactStore(settings), version)
    print(f"Version {version} is live" + (", and pinned." if live.pinned else "."))


@commands.command()
def resume() -> None:
    """After a rollback, let automatic training go on."""
    from palate.store import versions

    with open_store() as (_, db):
        versions.resume(db)
    print("Automatic training is on.")


@commands.command()
def delete(version: int = typer.Argument(min=1, max=2**31 - 1)) -> None:
    """Delete a version that is not live."""
    from palate import lifecycle
    from palate.artefacts.store import ArtefactStore

    with open_store() as (settings, db):
        lifecycle.delete(db, ArtefactStore(settings), version)
    print(f"Version {version} is deleted.")
