"""Put the application together."""

import asyncio
import gc
import multiprocessing
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from palate import __version__
from palate.logs import configure_logs
from palate.settings import Settings, load_settings
from palate_app import dashboard
from palate_app.api import problems, reference
from palate_app.api.access import Access
from palate_app.api.express import Express
from palate_app.api.gate import Gate, unexpected
from palate_app.api.launch import Launch
from palate_app.api.routes import (
    events,
    health,
    items,
    jobs,
    measuring,
    models,
    ratings,
    recommendations,
    scenarios,
    store,
    users,
)
from palate_app.api.service import Service
from palate_app.keys import load_keys

_DESCRIPTION = """\
Send keys as `Authorization: Bearer KEY`; `palate keys` shows them. Ids are text. Percent-encode
them in paths, or use the routes that take them in the query. Errors are RFC 9457 problem
documents."""


def create_api(settings: Settings, launch: Launch) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Service]]:
        service = Service(settings, launch.scratch)
        await asyncio.to_thread(service.live.start)
        # What is loaded by now lives for good, and need not slow every full collection.
        gc.freeze()
        yield {"service": service}
        service.close()

    api = FastAPI(
        title="Palate",
        version=__version__,
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses=problems.RESPONSES,
        generate_unique_id_function=lambda route: route.name,
    )
    data = recommendations, ratings, events, users, items
    for resource in (*data, scenarios, measuring, jobs, models, store, health):
        api.include_router(resource.router)
    dashboard.install(api)
    problems.install(api)
    api.add_exception_handler(Exception, lambda _request, _error: unexpected)
    reference.install(api)
    return api


def build_app(settings: Settings, launch: Launch) -> ASGIApp:
    access = Access(load_keys(settings), launch.access)
    return Gate(Express(create_api(settings, launch)), access)


def create_app() -> ASGIApp:
    """What uvicorn calls in each worker that `palate serve` starts."""
    settings, launch = load_settings(), Launch.from_environment()
    configure_logs()
    threadpool_limits(1)
    gc.set_threshold(50_000)
    # A heavy request on another thread hands the interpreter back ten times sooner.
    sys.setswitchinterval(0.0005)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return build_app(settings, launch)


def _stop_with_parent() -> None:
    """A worker that outlived a killed server would keep its port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
