"""The `palate` command. Commands import what they need when they run, so `--help` is quick."""

import gc
import io
import sys

import typer

from palate.errors import PalateError
from palate_app.cli import backup, data, demo, imports, lists, measuring, models, serving, training
from palate_app.cli.console import printable

cli = typer.Typer(
    help="A recommendation service for products with ratings or events.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
cli.command()(demo.demo)
cli.command("import")(imports.import_)
cli.add_typer(imports.commands, name="imports")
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
cli.command()(measuring.report)
cli.add_typer(measuring.commands, name="experiments")
cli.command()(data.settings)
cli.command()(serving.keys)
cli.command()(serving.secret)


def main() -> None:
    # Imports and batches make many objects and few cycles; the default collects far too often.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="palate")
    except (PalateError, OSError) as error:
        sys.exit("Error: " + " ".join(printable(str(error)).split()))


if __name__ == "__main__":
    main()
