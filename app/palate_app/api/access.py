"""Who may call what. A path that is not listed here needs a key."""

import hmac
from urllib.parse import urlsplit

from fastapi import Response

from palate_app.api.launch import AccessMode
from palate_app.api.problems import problem
from palate_app.keys import Keys

_PUBLIC = {"/", "/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"}
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def needs_admin(method: str, path: str) -> bool:
    return path.startswith("/admin") or (path == "/users" and method != "POST")


def is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith("/static/")


class Access:
    def __init__(self, keys: Keys, mode: AccessMode) -> None:
        self._admin, self._api = keys.admin.encode(), keys.api.encode()
        self._mode = mode

    def refusal(self, method: str, path: str, headers: dict[bytes, bytes]) -> Response | None:
        if self._mode != "keys":
            if reason := self._reason_to_distrust(headers):
                return problem(403, reason)
            if not needs_admin(method, path):
                return None
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if hmac.compare_digest(key, self._admin) or is_public(path):
            return None
        if not hmac.compare_digest(key, self._api):
            wanted = "admin key" if needs_admin(method, path) else "API key"
            return problem(
                401,
                f"Send the {wanted} as `Authorization: Bearer KEY`. `palate keys` shows it.",
                headers={"WWW-Authenticate": "Bearer"},
            )
        if needs_admin(method, path):
            return problem(403, "This route needs the admin key. `palate keys` shows it.")
        return None

    def _reason_to_distrust(self, headers: dict[bytes, bytes]) -> str | None:
        """Without a key, any web page that the user has open could otherwise call us."""
        host = headers.get(b"host", b"")
        origin = headers.get(b"origin")
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") or (
            origin is not None and origin.partition(b"://")[2] != host
        ):
            return "A server without keys does not answer requests from other sites."
        if self._mode == "demo" and _host_name(host) not in _LOOPBACK:
            return "The demo answers only as localhost. Use `palate serve` for anything else."
        return None


def _host_name(host: bytes) -> str | None:
    try:
        return None if b"@" in host else urlsplit("//" + host.decode()).hostname
    except ValueError:
        return None
