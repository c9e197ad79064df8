"""The one query behind every prediction and list: what changed since the server last looked?"""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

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
    """Runs on the driver's own cursor: SQLAlchemy's bookkeeping would cost more than the query."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._local = threading.local()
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
            f"SELECT catalogue_revision, u.id, u.revision, {stale},"
            f" CASE WHEN {stale} THEN CAST(u.attributes AS text) END,"
            f" CASE WHEN {stale} THEN ("
            f"  SELECT {db.joined('item_key')} || ' ' || {db.joined('rating')}"
            "   FROM palate_ratings WHERE user_key = u.key) END "
            f"FROM palate_state LEFT JOIN {wanted} AS wanted ON true LEFT JOIN {source}"
        )
        self._sql = str(query.compile(db.reader))

    def read(self, known: Mapping[str, int]) -> tuple[int, dict[str, ProfileRow]]:
        """The catalogue's revision, and a row for each of these users who is stored.

        `known` gives the revision that the caller holds for each user, or 0.
        """
        wanted = orjson.dumps(known).decode()
        try:
            rows = self._fetch(wanted)
        except self._db.faults:
            # The kept connection may date from before a restart of the database.
            with self._db.guarded():
                rows = self._fetch(wanted)
        return rows[0][0], {row[1]: ProfileRow(*row[2:]) for row in rows if row[1] is not None}

    def _fetch(self, wanted: str) -> Sequence[Any]:
        try:
            cursor = self._local.cursor
        except AttributeError:
            connection = self._db.reader.connect()
            connection.detach()
            self._local.connection = connection
            cursor = self._local.cursor = connection.connection.cursor()
        try:
            cursor.execute(self._sql, (wanted,) if self._db.is_sqlite else {"wanted": wanted})
            rows: Sequence[Any] = cursor.fetchall()
        except self._db.faults:
            del self._local.cursor
            self._local.connection.invalidate()
            raise
        return rows
