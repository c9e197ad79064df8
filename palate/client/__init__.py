"""A typed client for the HTTP API.

With `contract`, it is also installed alone under another name, so both import only relatively.
"""

from .client import ApiError, Client

__all__ = ["ApiError", "Client"]
