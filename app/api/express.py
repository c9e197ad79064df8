"""A short cut past FastAPI's routing and dependency solving for the three hottest reads.

It checks with the routes' own schemas and calls the same service. Anything it cannot take, an
invalid request included, goes on to FastAPI, which also writes the OpenAPI document.
"""

from collections.abc import Awaitable
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import parse_qs, parse_qsl

import orjson
from pydantic import TypeAdapter, ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.routing import decode_id
from app.api.service import Service
from palate.fields import Id
from palate.schemas import ListFilters, ListOptions

_Filters = TypeVar("_Filters", bound=ListFilters)
_check_id = TypeAdapter[str](Id).validator.validate_python
_PREDICT = SimpleNamespace(path="/predict")
_TOP = SimpleNamespace(path="/users/{id}/top")
_SIMILAR = SimpleNamespace(path="/items/{id}/similar")
_LONGEST_QUERY = 1_000
_JSON = (b"content-type", b"application/json")


class Express:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            answer = _take(scope) if scope.get("method") == "GET" else None
        except (KeyError, ValidationError):
            answer = None
        if answer is None:
            await self._app(scope, receive, send)
            return
        body = orjson.dumps(await answer)
        headers = [_JSON, (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})


def _take(scope: Scope) -> Awaitable[Any] | None:
    service: Service = scope["state"]["service"]
    query = scope["query_string"].decode("latin-1")
    if len(query) > _LONGEST_QUERY:
        return None
    match scope["path"].split("/"):
        case ["", "predict"]:
            pair = dict(parse_qsl(query, keep_blank_values=True))
            scope["route"] = _PREDICT
            return service.predict(_check_id(pair["user"]), _check_id(pair["item"]))
        case ["", "users", user, "top"]:
            scope["route"] = _TOP
            return service.top(_check_id(decode_id(user)), _options(ListOptions, query))
        case ["", "items", item, "similar"]:
            scope["route"] = _SIMILAR
            return service.similar(_check_id(decode_id(item)), _options(ListFilters, query))
    return None


@lru_cache(512)
def _options(schema: type[_Filters], query: str) -> Any:
    given = parse_qs(query, keep_blank_values=True)
    return schema.model_validate(
        {name: all_ if name in ("genre", "exclude") else all_[-1] for name, all_ in given.items()}
    )
