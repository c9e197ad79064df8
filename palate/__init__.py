"""Palate: a recommendation service for products with ratings or events."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .client import ApiError, Client

__version__ = "0.2.0"
__all__ = ["ApiError", "Client"]


def __getattr__(name: str) -> Any:
    # On first use, so that the command line does not pay for httpx.
    if name in __all__:
        from . import client

        return getattr(client, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
