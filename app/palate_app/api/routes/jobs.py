from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from palate.contract.admin import Job, JobKind, JobPage
from palate.job_requests import EvaluateRequest, TrainRequest, TuneRequest
from palate.store import jobs
from palate_app.api.routing import Cursor, Limit, Serial, new_router
from palate_app.api.service import CurrentService, Service

router = new_router("Jobs", "/admin")


@router.post("/train", status_code=202)
def train(service: CurrentService, response: Response, body: TrainRequest | None = None) -> Job:
    """Score a model on held-out ratings, refit it on all of them, and serve it."""
    return _queue(service, response, "train", body or TrainRequest())


@router.post("/evaluate", status_code=202)
def evaluate(
    service: CurrentService, response: Response, body: EvaluateRequest | None = None
) -> Job:
    """Compare models on the same splits. The job's `metrics` has an entry for each."""
    return _queue(service, response, "evaluate", body or EvaluateRequest())


@router.post("/tune", status_code=202)
def tune(service: CurrentService, response: Response, body: TuneRequest | None = None) -> Job:
    """Search a model's settings. The job's `metrics` has the best `params`."""
    return _queue(service, response, "tune", body or TuneRequest())


@router.get("/jobs")
def list_jobs(service: CurrentService, cursor: Cursor = None, limit: Limit = 100) -> JobPage:
    """Newest first."""
    return jobs.list_jobs(service.db, cursor, limit)


@router.get("/jobs/{id}")
async def get_job(service: CurrentService, id: Serial) -> Job:
    job = await run_in_threadpool(jobs.get_job, service.db, id)
    if job.model_version:
        await service.refresh()  # Whoever waited for this job asks for a prediction next.
    return job


@router.delete("/jobs/{id}")
def cancel_job(service: CurrentService, id: Serial) -> Job:
    return jobs.cancel(service.db, id)


def _queue(service: Service, response: Response, kind: JobKind, request: BaseModel) -> Job:
    job = jobs.enqueue(service.db, kind, request.model_dump(mode="json"))
    # Relative, so that it holds under any prefix that a proxy adds.
    response.headers["Location"] = f"../admin/jobs/{job.id}"
    return job
