"""uvicorn's HTTP, but it hangs up on clients that go silent or never finish a request."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from palate.contract import limits

_FEWEST_BYTES = 500
"""A body that brings fewer between two checks has stalled."""


class ImpatientProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._received = self._head_bytes = 0
        self._last_wait: tuple[object, ...] | None = self._wait()
        self._timer = self.loop.call_later(limits.SILENT_SECONDS, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        was_in_head = self._head_bytes
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:
            self._head_bytes = 0
        else:  # The piece in which a head starts may hold the end of the request before it.
            self._head_bytes += len(data) if was_in_head else 1
            if self._head_bytes > limits.HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")

    def on_response_complete(self) -> None:
        # uvicorn would hold what it had read of a refused body for as long as the connection.
        if self.cycle.response_complete:
            self.cycle.body = self.cycle.body[:0]
        super().on_response_complete()

    def _wait(self) -> tuple[object, ...] | None:
        """What we are waiting for from the client, or None if it is our turn."""
        if unread := self.transport.get_write_buffer_size():
            return "to read", self.cycle, unread
        if self.cycle is None or self.cycle.response_complete:
            return "a request", self.cycle
        if self.cycle.more_body and not self.flow.read_paused:
            return "a body", self.cycle, self._received // _FEWEST_BYTES
        return None

    def _check(self) -> None:
        wait = self._wait()
        if wait and wait == self._last_wait:
            self.transport.abort()
        else:
            self._last_wait = wait
            self._timer = self.loop.call_later(limits.SILENT_SECONDS, self._check)
