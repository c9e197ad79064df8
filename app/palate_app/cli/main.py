"""The `palate` command. Commands import what they need when they run, so `--help` is quick."""

import gc
import sys

import typer

from palate.errors import PalateError
from palate_app.cli import backup, data, demo, lists, models, serving, training

cli = typer.Typer(
    help="A recommendation service for products with ratings or events.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command()(demo.demo)
cli.command("import")(data.import_)
cli.command()(data.export)
cli.command()(lists.recommend)
cli.command()(backup.backup)
cli.command()(backup.restore)
cli.command()(training.train)
cli.command()(training.evaluate)
cli.command()(training.tune)
cli.command()(serving.serve)
cli.command()(serving.worker)
cli.add_typer(models.commands, name="models")
cli.command()(data.settings)
cli.command()(serving.keys)
cli.command()(serving.secret)


def main() -> None:
    # Imports and batches make many objects and few cycles; the default collects far too often.
    gc.set_threshold(50_000)
    try:
        cli(prog_name="palate")
    except (PalateError, OSError) as error:
        message = " ".join(str(error).split())
        sys.exit("Error: " + "".join(each for each in message if each.isprintable()))


if __name__ == "__main__":
    main()
