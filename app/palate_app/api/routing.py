"""What the routes share: ids in paths, JSON bodies and paging."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar
from urllib.parse import quote, unquote_to_bytes

import orjson
from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import Discriminator, Tag
from starlette.convertors import Convertor, register_url_convertor

from palate.contract import limits
from palate.contract.schemas import AT_MOST_A_BATCH
from palate_app.api.json_body import parse_body
from palate_app.api.problems import MANY, ONE

_LARGEST_KEY = 2**31 - 1


class _PercentEncoded(Convertor[str]):
    regex = "[^/]+"

    def convert(self, value: str) -> str:
        return decode_id(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


def decode_id(segment: str) -> str:
    """Bytes that are not UTF-8 become lone surrogates, which the rule for ids refuses."""
    return unquote_to_bytes(segment.encode("latin-1")).decode(errors="surrogateescape")


register_url_convertor("id", _PercentEncoded())

Serial = Annotated[int, Path(ge=1, le=_LARGEST_KEY)]
Cursor = Annotated[int | None, Query(ge=0, le=_LARGEST_KEY, description="A `next_cursor`.")]
Limit = Annotated[int, Query(ge=1, le=limits.PAGE)]
_Row = TypeVar("_Row")
OneOrMany = Annotated[
    Annotated[_Row, Tag(ONE)] | Annotated[list[_Row], AT_MOST_A_BATCH, Tag(MANY)],
    Discriminator(lambda body: MANY if isinstance(body, list) else ONE),
]


class JsonAnswer(Response):
    """For answers that are built in their documented shape and need no second check."""

    status_code, background = 200, None

    def __init__(self, answer: Any) -> None:
        # Starlette's own set-up would take longer than making the JSON.
        self.body = body = orjson.dumps(answer)
        self.raw_headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(body)),
        ]


class _JsonRequest(Request):
    async def json(self) -> Any:
        # Its test ratings are limited only by the size of the body.
        return parse_body(await self.body(), self.scope["path"] == "/admin/evaluate")


class _JsonRoute(APIRoute):
    """Reads a body as JSON whatever its Content-Type says, so that a plain `curl -d` works."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            request.scope["headers"] = [(b"content-type", b"application/json")]
            return await handle(_JsonRequest(request.scope, request.receive))

        return handle_json if self.body_field else handle


def new_router(tag: str, prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=_JsonRoute)
