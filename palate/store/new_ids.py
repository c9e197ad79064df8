"""Ids that may no longer be created, though those that are stored keep working."""

import posixpath
from collections.abc import Iterable

from palate.errors import InvalidInput

_ROUTES_BELOW_AN_ID = {"top", "ratings", "similar", "events", "merge"}
RULE = "a proxy that decodes %2F would turn its path into another id's. Write it without the slash"


def misread_as(name: str) -> str | None:
    """The id whose route this one's may become by decoding, merging slashes and resolving dots."""
    if "/" not in name:
        return None
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if len(parts) < 2 or ".." in parts or parts[1] in _ROUTES_BELOW_AN_ID:
        return posixpath.normpath("/" + "/".join(parts)).split("/")[1] or name
    return None


def require_creatable(new_ids: Iterable[str]) -> None:
    for name in filter(misread_as, new_ids):
        raise InvalidInput(f"The id {name!r} cannot be created: {RULE}.")
