"""`models`: list, activate and delete versions."""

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
            f"{each.data.ratings:,}",
            *((each.metrics or {}).get(name) for name in ("rmse", "ndcg_at_10")),
            each.load_error
            or ("live, pinned" if each.pinned else "live" if each.live else each.held_back or ""),
        )
        for each in found.models
    ]
    print_table(None, ["Version", "Model", "Trained (UTC)", "Ratings", "RMSE", "nDCG@10", ""], rows)


@commands.command()
def activate(version: int = typer.Argument(min=1, max=2**31 - 1)) -> None:
    """Serve this version. A rollback pins it until you train or activate again."""
    from palate import lifecycle
    from palate.artefacts.store import ArtefactStore

    with open_store() as (settings, db):
        live = lifecycle.activate(db, ArtefactStore(settings), version)
    print(f"Version {version} is live" + (", and pinned." if live.pinned else "."))


@commands.command()
def delete(version: int = typer.Argument(min=1, max=2**31 - 1)) -> None:
    """Delete a version that is not live."""
    from palate import lifecycle
    from palate.artefacts.store import ArtefactStore

    with open_store() as (settings, db):
        lifecycle.delete(db, ArtefactStore(settings), version)
    print(f"Version {version} is deleted.")
