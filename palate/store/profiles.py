"""The one query behind every prediction and list: what changed since the server last looked?"""

from collections.abc import Mapping
from typing import NamedTuple

import orjson
from sqlalchemy import text

from palate.store.database import Database


class ProfileRow(NamedTuple):
    """A user's attributes as JSON, and their item keys and ratings as comma-separated text."""

    revision: int
    is_stale: bool
    """Whether the caller holds another revision. Only then are the rest given."""
    attributes: str | None
    ratings: str | None
    """The keys, a space, then the ratings."""


class ProfileReader:
    def __init__(self, db: Database) -> None:
        self._db = db
        wanted = (
            "json_each(:wanted)"
            if db.is_sqlite
            else "json_each_text(CAST(CAST(:wanted AS text) AS json))"
        )
        stale = "u.revision <> CAST(wanted.value AS bigint)"
        # The subquery for each id keeps Postgres on the index whatever its statistics say.
        source = (
            "palate_users AS u ON u.id = wanted.key"
            if db.is_sqlite
            else "LATERAL (SELECT * FROM palate_users WHERE id = wanted.key LIMIT 1) AS u ON true"
        )
        query = text(
            f"SELECT instance, catalogue_revision, u.id, u.revision, {stale},"
            f" CASE WHEN {stale} THEN CAST(u.attributes AS text) END,"
            f" CASE WHEN {stale} THEN ("
            f"  SELECT {db.joined('item_key')} || ' ' || {db.joined('rating')}"
            "   FROM palate_ratings WHERE user_key = u.key) END "
            f"FROM palate_state LEFT JOIN {wanted} AS wanted ON true LEFT JOIN {source}"
        )
        self._sql = query.text if db.is_sqlite else str(query.compile(db.engines.reader))

    def read(self, known: Mapping[str, int]) -> tuple[str, int, dict[str, ProfileRow]]:
        """The store's instance, the catalogue's revision, and a row for each user who is stored.

        `known` gives the revision that the caller holds for each user, or 0.
        """
        rows = self._db.fetch(self._sql, {"wanted": orjson.dumps(known).decode()})
        found = {row[2]: ProfileRow(*row[3:]) for row in rows if row[2] is not None}
        return rows[0][0], rows[0][1], found
