"""Connections to a server, and what is sent again when one breaks."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any

import httpx

# Sooner than the server's five seconds, so that both ends never hang up at once.
_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20, keepalive_expiry=2)
_BROKEN = httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError
_JSON = {"Content-Type": "application/json"}
_RETRIES = 2


def connect(url: str, headers: Mapping[str, str], timeout: float) -> httpx.Client:
    address = httpx.URL(url)
    # A proxy's loopback is not ours, and it would see the key.
    direct = {f"{address.scheme}://{address.netloc.decode()}": None}
    mounts = direct if _is_loopback(address.host) else None
    return httpx.Client(
        base_url=url, headers=headers, timeout=timeout, limits=_LIMITS, mounts=mounts
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return f".{host}".endswith(".localhost")


def request(
    http: httpx.Client, method: str, path: str, query: Mapping[str, Any], content: bytes | None
) -> httpx.Response:
    """Doing anything twice is harmless, except for the admin's POSTs: they start jobs."""
    retries = 0 if method == "POST" and path.startswith("/admin") else _RETRIES
    while True:
        try:
            return http.request(method, path, params=query, content=content, headers=_JSON)
        except _BROKEN:
            if not retries:
                raise
            retries -= 1
