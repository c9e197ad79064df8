"""The dashboard: static files that call the same API as any other client."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FILES = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def install(api: FastAPI) -> None:
    @api.get("/", include_in_schema=False)
    async def dashboard() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers=_HEADERS)

    api.mount("/static/dashboard", StaticFiles(directory=_FILES))
