"""What every request passes through: access, the limit on size, and metrics."""

import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palate.contract import limits
from palate.errors import PalateError, overloaded
from palate_app.api.access import Access, is_public
from palate_app.api.bodies import Bodies, Body
from palate_app.api.problems import from_error, problem
from palate_app.api.query_form import to_path_form

log = logging.getLogger(__name__)


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._open_requests, self._bodies = 0, Bodies()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = perf_counter(), 0

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = status or message["status"]
            await send(message)

        # Route on the path as it was sent, so that %2F stays part of an id.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        headers = dict(scope["headers"])
        body, self._open_requests = None, self._open_requests + 1
        try:
            if refusal := self._access.refusal(scope["method"], path, headers):
                await refusal(scope, receive, noting_status)
            elif self._open_requests > limits.OPEN_REQUESTS and not is_public(path):
                raise overloaded()
            else:
                to_path_form(scope)
                if scope["method"] != "GET":
                    body = Body(self._bodies, path, receive)
                    body.expect(int(headers.get(b"content-length", 0)))
                    receive = body.receive
                await self._app(scope, receive, noting_status)
        except PalateError as error:
            if not status:
                await from_error(error)(scope, receive, noting_status)
        except Exception:
            log.exception("A request failed")
            if not status:
                await unexpected(scope, receive, noting_status)
        finally:
            self._open_requests -= 1
            if body:
                self._bodies.release(body, not 200 <= status < 400)
        scope["state"]["service"].metrics.observe(scope, status, perf_counter() - started)


unexpected = problem(500, "Palate failed in a way it did not expect. Its log has the cause.")
