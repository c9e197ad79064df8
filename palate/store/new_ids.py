"""Ids that may no longer be created, though those that are stored keep working."""

from collections.abc import Iterable

from sqlalchemy import select

from palate.errors import InvalidInput
from palate.store.database import Database
from palate.store.tables import items, users

_ROUTES_BELOW_AN_ID = {"top", "ratings", "similar", "events", "merge"}
RULE = "a proxy that decodes %2F would turn its path into another id's. Write it without the slash"


def proxies_misread(name: str) -> bool:
    """Whether decoding, merging slashes and resolving dots can lead to the route of another id."""
    if "/" not in name:
        return False
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return len(parts) < 2 or ".." in parts or parts[1] in _ROUTES_BELOW_AN_ID


def refuses_id(db: Database, field: str, name: str) -> bool:
    """For a `user` or an `item`."""
    table = users if field == "user" else items
    with db.read() as connection:
        is_stored = connection.scalar(select(table.c.key).where(table.c.id == name))
    return proxies_misread(name) and not is_stored


def require_creatable(new_ids: Iterable[str]) -> None:
    for name in filter(proxies_misread, new_ids):
        raise InvalidInput(f"The id {name!r} cannot be created: {RULE}.")
