"""What every request passes through: access, the limit on size, and metrics."""

import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from palate.contract import limits
from palate.errors import PalateError, TooLarge, overloaded
from palate_app.api.access import Access, is_public
from palate_app.api.problems import from_error, problem
from palate_app.api.query_form import to_path_form

log = logging.getLogger(__name__)
_SMALL_BODY = 2**14
_UPLOADS = ("/admin/import", "/admin/dashboard/upload")


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._open_requests = self._open_bytes = 0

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
        declared = int(headers.get(b"content-length", 0))
        # An upload goes to disk, and one that is too large has its own answer.
        held = declared if declared <= limits.BODY_BYTES and path not in _UPLOADS else 0
        is_full = self._open_requests >= limits.OPEN_REQUESTS
        is_full |= held > _SMALL_BODY and self._open_bytes + held > limits.OPEN_BODY_BYTES
        self._open_requests += 1
        self._open_bytes += held
        try:
            if refusal := self._access.refusal(scope["method"], path, headers):
                await refusal(scope, receive, noting_status)
            elif is_full and not is_public(path):
                raise overloaded()
            else:
                to_path_form(scope)
                if scope["method"] != "GET":
                    receive = _limited(receive, path, declared)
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
            self._open_bytes -= held
        scope["state"]["service"].metrics.observe(scope, status, perf_counter() - started)


unexpected = problem(500, "Palate failed in a way it did not expect. Its log has the cause.")


def _limited(receive: Receive, path: str, declared: int) -> Receive:
    limit = limits.UPLOAD_BYTES if path in _UPLOADS else limits.BODY_BYTES
    received = 0

    def check(size: int) -> None:
        if size > limit:
            raise TooLarge(f"The body is larger than {limit >> 20:,} MiB. Send it in parts.")

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(declared)
    return counting
