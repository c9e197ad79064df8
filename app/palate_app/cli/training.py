"""`train`, `evaluate` and `tune`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from palate.errors import InvalidInput
from palate.registry import DEFAULT_MODEL, MODELS, SERVED_MODELS
from palate_app.cli.console import (
    AsJson,
    open_store,
    parse_assignments,
    print_json,
    print_table,
    request,
    show_progress,
)

if TYPE_CHECKING:
    from palate.contract.admin import Version
    from palate.job_requests import TrainRequest
    from palate.settings import Settings
    from palate.store import Database

ModelOption = Annotated[
    str | None, typer.Option(help=f"One of {', '.join(SERVED_MODELS)}.", show_default=DEFAULT_MODEL)
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A model's setting.")
]


def train(
    model: ModelOption = None,
    assignments: SetOption = None,
    evaluate: Annotated[bool, typer.Option(help="First score it on held-out data.")] = True,
    activate: Annotated[bool, typer.Option(help="Serve the new version.")] = True,
    as_json: AsJson = False,
) -> None:
    """Train now, without a server, and register the version."""
    from palate.job_requests import TrainRequest

    params = parse_assignments(assignments)
    asked = request(TrainRequest, model=model, params=params, evaluate=evaluate, activate=activate)
    with open_store() as (settings, db):
        version = train_now(db, settings, asked)
    if as_json:
        print_json(version.model_dump(mode="json"))
    else:
        print_version(version)


def train_now(db: "Database", settings: "Settings", asked: "TrainRequest") -> "Version":
    from palate.artefacts.store import ArtefactStore
    from palate.store.state import next_decision

    artefacts = ArtefactStore(settings)  # Fail before the work if there is nowhere to keep it.
    with db.locked() as connection:
        decision = next_decision(connection)
    with show_progress() as progress:
        from palate_trainer.jobs.publishing import publish
        from palate_trainer.jobs.training import train

        candidate = train(
            db, asked, settings.threads, progress, artefacts, settings.training_megabytes
        )
        return publish(db, settings, candidate, asked, decision)


def print_version(version: "Version") -> None:
    from palate_trainer.evaluation.report import SPLITS

    state = "is live." if version.live else f"is kept but not served. {version.held_back}"
    counts = {"ratings": version.data.ratings, "events": version.data.events}
    data = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    print(f"Version {version.version} ({version.model}, {data}) {state}")
    if scores := version.metrics:
        print(f"{SPLITS[scores['split']]}:")
        for moment, label in {
            "": "in all",
            "_visit_start": "at a visit's start",
            "_within_visit": "within a visit",
        }.items():
            if (ours := scores[f"ndcg_at_10{moment}"]) is not None:
                simple = scores[f"simple_ndcg_at_10{moment}"]
                print(f"  nDCG@10 {ours:.4f} {label} (simple list {simple:.4f})")
        if scores["rmse"] is not None:
            print(f"  RMSE {scores['rmse']:.4f} (baseline {scores['baseline_rmse']:.4f})")
    for note in version.notes:
        print(note)


def evaluate(
    model: Annotated[
        list[str] | None,
        typer.Option(help=f"Repeat for several: {', '.join(MODELS)}."),
    ] = None,
    assignments: SetOption = None,
    folds: Annotated[
        int | None,
        typer.Option(help="Random folds, or the replay's blocks.", show_default="5 or 4"),
    ] = None,
    split: Annotated[
        Literal["replay", "random", "time"] | None,
        typer.Option(show_default="replay, if the data is dated and --folds is not given"),
    ] = None,
    test: Annotated[str | None, typer.Option(metavar="FILE", help="Score these ratings.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write plots.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compare models on the same splits. Nothing is stored."""
    from palate.job_requests import EvaluateRequest
    from palate_trainer.cluster import open_runner
    from palate_trainer.evaluation import compare
    from palate_trainer.evaluation.report import plots, render, summaries

    if test and (folds or split not in (None, "random")):
        raise InvalidInput("Give either --test, or --folds and --split.")
    if report and not report.parent.is_dir():
        raise InvalidInput(f"There is no folder {report.parent} for the report.")
    params = parse_assignments(assignments)
    asked = request(EvaluateRequest, models=model or None, params=params, folds=folds, split=split)
    with open_store() as (settings, db), open_runner(settings) as runner:
        asked.test = _test_ratings(db, test) if test else None
        with show_progress() as progress:
            results = compare.evaluate(db, asked, runner, progress)
    if report:
        report.write_text(render(results), "utf-8")
    if as_json:
        print_json(results)
    else:
        for table in [*summaries(results), *(plot.table for plot in plots(results))]:
            print_table(*table)


def _test_ratings(db: "Database", source: str) -> list[Any]:
    from palate.store.state import get_state
    from palate_app.importing.importing import read_ratings

    return read_ratings(source, get_state(db).scale)


def tune(
    model: ModelOption = None,
    assignments: SetOption = None,
    seconds: Annotated[float, typer.Option(help="The time budget.")] = 60,
    trials: Annotated[
        int | None, typer.Option(help="Stop after so many.", show_default="200")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Search the settings that --set leaves open, and print the command that trains the best."""
    from palate.job_requests import TuneRequest
    from palate_trainer.cluster import open_runner
    from palate_trainer.jobs import tuning

    params = parse_assignments(assignments)
    asked = request(TuneRequest, model=model, params=params, seconds=seconds, trials=trials)
    with (
        open_store() as (settings, db),
        open_runner(settings) as runner,
        show_progress() as progress,
    ):
        best = tuning.tune(db, asked, runner, progress)
    if as_json:
        print_json(best)
        return
    print(
        f"Best of {best['trials']} trials: RMSE {best['rmse']:.4f} on held-out ratings, against "
        f"{best['default_rmse']:.4f} with automatic settings. To train it:"
    )
    found = {key: f"{v:.4g}" if isinstance(v, float) else v for key, v in best["params"].items()}
    chosen = [word for key, v in (found | params).items() for word in ("--set", f"{key}={v}")]
    print(shlex.join(["palate", "train", "--model", asked.model, *chosen]))
