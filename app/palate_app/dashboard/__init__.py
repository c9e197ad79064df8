"""The dashboard. The address holds all of a screen's state, and the server draws it from the store.

The browser asks again every second or two, and changes only what differs. So a screen has one way
to be drawn, whoever made the change, and nothing to go stale.
"""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles

from palate.errors import NotFound, PalateError
from palate_app.api.service import CurrentService
from palate_app.api.uploads import received
from palate_app.dashboard import data, experiments, explore, models, overview, scenarios, upload
from palate_app.dashboard.drawing import draw, plain
from palate_app.dashboard.forms import Form

_FILES = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_PRIVATE = {"Cache-Control": "no-store"}
_VIEWS: dict[str, Any] = {
    "overview": overview,
    "explore": explore,
    "scenarios": scenarios,
    "experiments": experiments,
    "models": models,
    "data": data,
}
_ACTIONS = {act.__name__: act for view in _VIEWS.values() for act in view.ACTIONS}
router = APIRouter(prefix="/admin/dashboard", include_in_schema=False)


@router.get("/{view}")
def show(service: CurrentService, request: Request, view: str) -> Response:
    if view not in _VIEWS:
        raise NotFound("There is no such page.")
    address = Form(request.query_params.multi_items())
    try:
        return HTMLResponse(draw(view, address, _VIEWS[view].read(service, address)), 200, _PRIVATE)
    except PalateError as error:
        error.args = (plain(error),)
        raise


@router.post("/upload")
async def try_or_import(service: CurrentService, request: Request) -> dict[str, str]:
    async with received(request) as (path, name, fields):
        found = await run_in_threadpool(upload.take, service, path, name, Form(fields.items()))
    return {"notice": found["heading"], "html": draw("upload", Form(fields.items()), found)}


@router.post("/{action}")
async def act(service: CurrentService, request: Request, action: str) -> dict[str, str]:
    if action not in _ACTIONS:
        raise NotFound("There is no such action. Reload the page.")
    async with request.form(max_files=0) as form:
        try:
            return {
                "notice": await run_in_threadpool(
                    _ACTIONS[action], service, Form(form.multi_items())
                )
            }
        except PalateError as error:
            error.args = (plain(error),)
            raise


def install(api: FastAPI) -> None:
    @api.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers=_HEADERS)

    api.include_router(router)
    api.mount("/static/dashboard", StaticFiles(directory=_FILES))
