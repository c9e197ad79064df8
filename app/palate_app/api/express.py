"""A short cut past FastAPI's routing and dependency solving for the hottest requests.

It checks with the routes' own schemas and calls their own handlers. Anything it cannot take, an
invalid request included, goes on to FastAPI, which also writes the OpenAPI document.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import parse_qs, parse_qsl

from fastapi import Response
from pydantic import TypeAdapter, ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palate.contract.fields import AnyTime, Id
from palate.contract.schemas import (
    REPEATABLE,
    ListFilters,
    ListOptions,
    NewEvent,
    NewRating,
    SimilarOptions,
)
from palate_app.api.access import is_public
from palate_app.api.json_body import parse_body
from palate_app.api.routes import recommendations as handlers
from palate_app.api.routes.events import add_events
from palate_app.api.routes.ratings import add_ratings
from palate_app.api.routing import decode_id
from palate_app.api.service import Service

_Filters = TypeVar("_Filters", bound=ListFilters)
_check_id = TypeAdapter[str](Id).validator.validate_python
_check_time = TypeAdapter[float](AnyTime).validator.validate_python
_PREDICT = SimpleNamespace(path="/predict")
_TOP = SimpleNamespace(path="/users/{id}/top")
_STRANGER = SimpleNamespace(path="/top")
_SIMILAR = SimpleNamespace(path="/items/{id}/similar")
_LONGEST_QUERY = 1_000
_WRITES: dict[str, tuple[object, Callable[[Any], Any], Callable[..., Awaitable[Response]]]] = {
    path: (SimpleNamespace(path=path), TypeAdapter(row).validator.validate_python, handler)
    for path, row, handler in [
        ("/events", NewEvent, add_events),
        ("/ratings", NewRating, add_ratings),
    ]
}


class Express:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer, method = None, scope.get("method")
        with suppress(KeyError, ValidationError):
            if method == "GET":
                answer = _take(scope)
            elif method == "POST" and scope["path"] in _WRITES:
                first = await receive()
                receive = _starting_with(first, receive)
                answer = _take_write(scope, first)
        if answer is not None:
            response = await answer
            # A batch's answers are then made back to back, with the processor's caches warm.
            await asyncio.sleep(0)
            await response(scope, receive, send)
        elif method and not is_public(scope["path"]):
            await scope["state"]["service"].watch(self._app(scope, receive, send))
        else:
            await self._app(scope, receive, send)


def _starting_with(first: Message, receive: Receive) -> Receive:
    unread = [first]

    async def again() -> Message:
        return unread.pop() if unread else await receive()

    return again


def _take_write(scope: Scope, first: Message) -> Awaitable[Response] | None:
    """A single rating or event that came in one piece."""
    body = first.get("body", b"")
    if first.get("more_body") or len(body) > _LONGEST_QUERY or not body.startswith(b"{"):
        return None
    route, check, handler = _WRITES[scope["path"]]
    scope["route"] = route
    return handler(scope["state"]["service"], check(parse_body(body, False)))


def _take(scope: Scope) -> Awaitable[Response] | None:
    service: Service = scope["state"]["service"]
    query = scope["query_string"].decode("latin-1")
    if len(query) > _LONGEST_QUERY:
        return None
    match scope["path"].split("/"):
        case ["", "predict"]:
            pair = dict(parse_qsl(query, keep_blank_values=True))
            scope["route"] = _PREDICT
            at = _check_time(pair["at"]) if "at" in pair else None
            return handlers.predict(service, _check_id(pair["user"]), _check_id(pair["item"]), at)
        case ["", "users", user, "top"]:
            scope["route"] = _TOP
            return handlers.top(service, _check_id(decode_id(user)), _options(ListOptions, query))
        case ["", "top"]:
            scope["route"] = _STRANGER
            return handlers.top_for_stranger(service, _options(ListOptions, query))
        case ["", "items", item, "similar"]:
            scope["route"] = _SIMILAR
            return handlers.similar(
                service, _check_id(decode_id(item)), _options(SimilarOptions, query)
            )
    return None


@lru_cache(512)
def _options(schema: type[_Filters], query: str) -> Any:
    given = parse_qs(query, keep_blank_values=True)
    return schema.model_validate(
        {name: all_ if name in REPEATABLE else all_[-1] for name, all_ in given.items()}
    )
