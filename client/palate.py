"""The client under its usual name. Where all of Palate is installed, that is found first."""

from palate_client import ApiError, Client

__all__ = ["ApiError", "Client"]
