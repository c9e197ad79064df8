from typing import Annotated

from fastapi import Query

from palate.contract import limits
from palate.contract.fields import Id
from palate.contract.measuring import (
    AccuracyReport,
    Experiment,
    Experiments,
    ListReport,
    NewExperiment,
    Stop,
)
from palate.store import experiments, reports
from palate_app.api.routing import Limit, new_router
from palate_app.api.service import CurrentService
from palate_app.serving.options import start_experiment

router = new_router("Measuring", "/admin")


@router.get("/reports/lists")
def report_lists(
    service: CurrentService, days: Annotated[int, Query(ge=1, le=limits.REPORT_DAYS)] = 30
) -> ListReport:
    """Lists and what was credited to them, by day in UTC, scenario and version."""
    service.live.meter.flush()
    return reports.report_lists(service.db, days)


@router.get("/reports/accuracy")
def report_accuracy(service: CurrentService, limit: Limit = 100) -> AccuracyReport:
    """Each version, scored on what arrived after it was made."""
    return reports.report_accuracy(service.db, limit)


@router.post("/experiments", status_code=201)
def start(service: CurrentService, body: NewExperiment) -> Experiment:
    return start_experiment(service.db, body)


@router.get("/experiments")
def list_experiments(service: CurrentService) -> Experiments:
    service.live.meter.flush()
    return experiments.list_experiments(service.db)


@router.get("/experiments/{name:id}")
def get_experiment(service: CurrentService, name: Id) -> Experiment:
    service.live.meter.flush()
    found = experiments.get_experiment(service.db, name)
    if any(arm.model_version for arm in found.arms):
        service.live.refresh()  # Whoever waited for it to run asks for a list next.
    return found


@router.post("/experiments/{name:id}/stop")
def stop(service: CurrentService, name: Id, body: Stop | None = None) -> Experiment:
    service.live.meter.flush()
    stopped = experiments.stop_experiment(service.db, name, body.keep if body else None)
    service.live.refresh()
    return stopped


@router.delete("/experiments/{name:id}", status_code=204)
def delete_experiment(service: CurrentService, name: Id) -> None:
    experiments.delete_experiment(service.db, name)
