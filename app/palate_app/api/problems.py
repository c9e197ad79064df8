"""Every error leaves as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from palate.errors import PalateError, invalid_fields

MEDIA_TYPE = "application/problem+json"
_PLACES = {"body", "query", "path"}
ONE, MANY = "<one>", "<many>"
"""Tags for a body that is one object or a list. They are no part of a field's name."""


class Problem(BaseModel):
    type: str
    title: str
    status: int
    detail: str
    errors: list[dict[str, Any]] | None = None


_DOCUMENT = {"content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "400": {
        "description": "Malformed HTTP. The web server refuses a URL over 64 KiB in plain text.",
        "content": {**_DOCUMENT["content"], "text/plain": {}},
    },
    "4XX": {"description": "The request is at fault, and nothing was changed.", **_DOCUMENT},
    "503": {"description": "There is no model yet, or the database is away.", **_DOCUMENT},
}


def problem(
    status: int,
    detail: str,
    errors: Sequence[Mapping[str, Any]] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status}
    body |= {"detail": detail.encode(errors="replace").decode()}
    content = orjson.dumps({**body, "errors": errors} if errors else body)
    return Response(content, status, headers, MEDIA_TYPE)


def from_error(error: PalateError) -> Response:
    headers = {"Retry-After": "2"} if error.status in (429, 503) else None
    return problem(error.status, str(error), error.details, headers)


def install(app: FastAPI) -> None:
    @app.exception_handler(PalateError)
    async def ours(_request: Request, error: PalateError) -> Response:
        return from_error(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        return from_error(invalid_fields(map(_plainly_located, error.errors())))

    @app.exception_handler(HTTPException)
    async def routing(_request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, PalateError):  # FastAPI wraps what reading a body raises.
            return from_error(error.__cause__)
        cure = ". /docs lists the routes." if error.status_code in (404, 405) else ""
        return problem(error.status_code, error.detail + cure, headers=error.headers)

    @app.exception_handler(ClientDisconnect)
    async def gone(_request: Request, _error: ClientDisconnect) -> Response:
        return problem(400, "The connection closed before the body had arrived.")

    @app.exception_handler(OSError)
    async def no_room(_request: Request, error: OSError) -> Response:
        return problem(503, f"The server could not use a temporary file: {error.strerror}.")


def _plainly_located(error: Mapping[str, Any]) -> Mapping[str, Any]:
    place, *path = error["loc"]
    path = path if place in _PLACES else [place, *path]
    return {**error, "loc": [part for part in path if part not in (ONE, MANY)]}
