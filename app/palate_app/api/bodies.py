"""The memory that request bodies take: each one's, and all together."""

import gc

from starlette.types import Message, Receive

from palate.contract import limits
from palate.errors import TooLarge, overloaded

_ALWAYS_TAKEN = 2**14
_UPLOADS = ("/admin/import", "/admin/dashboard/upload")


class Bodies:
    """Those that one worker has open."""

    def __init__(self) -> None:
        self.open_bytes = 0
        self._failed_bytes = 0

    def release(self, body: "Body", has_failed: bool) -> None:
        self.open_bytes -= body.held
        # A traceback holds the body in a cycle, and the collector counts objects, not bytes.
        self._failed_bytes += body.received * has_failed
        if self._failed_bytes > limits.BODY_BYTES:
            self._failed_bytes = 0
            gc.collect()


class Body:
    def __init__(self, bodies: Bodies, path: str, receive: Receive) -> None:
        self._bodies, self._is_upload, self._receive = bodies, path in _UPLOADS, receive
        self.held = self.received = 0

    def expect(self, size: int) -> None:
        """Make room for so many bytes in all, or refuse. An upload goes to disk."""
        if size > (limit := limits.UPLOAD_BYTES if self._is_upload else limits.BODY_BYTES):
            raise TooLarge(f"The body is larger than {limit >> 20:,} MiB. Send it in parts.")
        if size > self.held and not self._is_upload:
            total = self._bodies.open_bytes + size - self.held
            if size > _ALWAYS_TAKEN and total > limits.OPEN_BODY_BYTES:
                raise overloaded()
            self._bodies.open_bytes, self.held = total, size

    async def receive(self) -> Message:
        message = await self._receive()
        self.received += len(message.get("body", b""))
        self.expect(self.received)
        return message
