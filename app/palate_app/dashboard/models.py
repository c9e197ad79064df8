"""Versions, and the jobs that make and judge them."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from palate import lifecycle
from palate.contract.admin import JobKind, Version
from palate.errors import checked
from palate.job_requests import EvaluateRequest, TrainRequest, TuneRequest
from palate.registry import DEFAULT_MODEL, MODELS, SERVED_MODELS
from palate.store import jobs, versions
from palate_app.api.service import Service
from palate_app.dashboard.forms import Form
from palate_app.dashboard.overview import is_unclaimed

_FINISHED_SHOWN = 8


def read(service: Service, address: Form) -> dict[str, Any]:
    found, active = versions.list_versions(service.db), jobs.active_jobs(service.db)
    live = next((each for each in found.models if each.live), None)
    model = (
        address["model"]
        if address["model"] in SERVED_MODELS
        else live.model
        if live
        else DEFAULT_MODEL
    )
    latest = jobs.list_jobs(service.db, None, len(active) + _FINISHED_SHOWN).jobs
    finished = [job for job in latest if job.id not in {each.id for each in active}]
    params = live.params if live and live.model == model else {}
    tuned = [
        job
        for job in finished
        if job.kind == "tune" and job.metrics and job.id == address.number("tuned")
    ]
    plotted = [each for n, each in enumerate(found.models) if n < 3 or each.live]
    return {
        "versions": found,
        "live": live,
        "model": model,
        "models": SERVED_MODELS,
        "comparable": list(MODELS),
        "settings": [name for name in MODELS[model].settings.model_fields if name != "calibration"],
        "params": tuned[0].model_dump()["metrics"]["params"] if tuned else params,
        "jobs": active + finished,
        "is_unclaimed": is_unclaimed(active),
        "best_lists": _best(found.models, lambda m: m["ndcg_at_10"] / m["simple_ndcg_at_10"]),
        "best_ratings": _best(found.models, lambda m: m["baseline_rmse"] / m["rmse"]),
        "curves": {_label(each): _curve(each) for each in plotted},
        "trade_offs": {
            _label(each): [(p["recall"], p["precision"]) for p in each.metrics["precision_recall"]]
            for each in plotted
            if each.metrics
        },
    }


def _best(found: list[Version], lead: Callable[[dict[str, Any]], float]) -> int | None:
    """Versions are tested on different data, so each is judged by its lead over its yardstick."""
    leads = {}
    for each in found:
        try:
            leads[each.version] = lead(each.metrics or {})
        except (KeyError, TypeError, ZeroDivisionError):
            continue
    return max(leads, key=leads.__getitem__) if len(leads) > 1 else None


def _label(version: Version) -> str:
    return f"{version.version}: {version.model}"


def _curve(version: Version) -> list[tuple[float, float]]:
    curve = version.learning_curve
    step = (version.settings.get("epochs") or len(curve)) / max(len(curve), 1)
    return [(n * step, error) for n, error in enumerate(curve, 1)]


def _queue(service: Service, kind: JobKind, request: BaseModel) -> str:
    asked = request.model_dump(mode="json")
    for job in jobs.active_jobs(service.db):
        if job.kind == kind and asked.items() <= job.request.items():
            return f"Job {job.id} is doing that already."
    return f"Job {jobs.enqueue(service.db, kind, asked).id} has been started."


def train(service: Service, form: Form) -> str:
    """The form has no field for a calibration, so the live version's is kept."""
    live = next((each for each in versions.list_versions(service.db).models if each.live), None)
    kept = live.params if live and live.model == form["model"] else {}
    params = {name: kept[name] for name in kept.keys() & {"calibration"}} | form.under("set.")
    return _queue(
        service, "train", checked(TrainRequest, {"model": form["model"], "params": params})
    )


def tune(service: Service, form: Form) -> str:
    given = {"model": form["model"], "seconds": form.number("seconds")}
    return _queue(service, "tune", checked(TuneRequest, given))


def compare(service: Service, form: Form) -> str:
    return _queue(service, "evaluate", checked(EvaluateRequest, {"models": form.all("models")}))


def cancel(service: Service, form: Form) -> str:
    return f"Job {jobs.cancel(service.db, form.number('job')).id} has been stopped."


def activate(service: Service, form: Form) -> str:
    version = lifecycle.activate(service.db, service.live.artefacts, form.number("version"))
    service.live.refresh()
    return f"Version {version.version} was made live."


def resume(service: Service, _form: Form) -> str:
    versions.resume(service.db)
    return "Automatic training has been resumed."


ACTIONS = train, tune, compare, cancel, activate, resume
