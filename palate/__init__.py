"""Palate: a recommendation service for products that collect ratings."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from palate.client import ApiError, Client

__all__ = ["ApiError", "Client"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line does not pay for httpx.
    if name in __all__:
        from palate import client

        return getattr(client, name)
    raise AttributeError(f"module 'palate' has no attribute {name!r}")
