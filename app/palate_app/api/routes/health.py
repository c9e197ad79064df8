from contextlib import suppress

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from palate.contract.admin import Health, Readiness
from palate.errors import Unavailable
from palate.store.stats import vital_signs
from palate_app.api.routing import new_router
from palate_app.api.service import CurrentService

router = new_router("Health")


@router.get("/healthz")
async def alive() -> Health:
    return Health(status="ok")


@router.get("/readyz")
async def ready(service: CurrentService) -> Readiness:
    """503 unless the database answers and a model is loaded, or none has been trained.

    A worker that still serves the previous model is ready, and says why in `error`.
    """
    await service.check_ready()
    live = service.live
    return Readiness(
        status="degraded" if live.error else "ok",
        model_version=live.recommender.version if live.recommender else None,
        live_version=live.wanted,
        error=live.error,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(service: CurrentService) -> Response:
    up = ("database_up", "Whether the database answers.")
    failing = ("model_load_failing", "Whether the live version cannot be loaded.")
    gauges = {up: 0.0, failing: float(bool(service.live.error))}
    with suppress(Unavailable):
        gauges |= {**await service.watch(run_in_threadpool(vital_signs, service.db)), up: 1.0}
    return Response(await service.metrics.exposition(gauges), media_type=CONTENT_TYPE_LATEST)
