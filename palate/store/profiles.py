"""The one query behind every prediction and list: what changed since the server last looked?"""

from collections.abc import Mapping
from typing import NamedTuple

import orjson

from palate.activity import DISMISS, LATEST_EVENTS, UNDATED
from palate.store.database import Database


class ProfileRow(NamedTuple):
    """Tables come as comma-separated numbers, one whole column after another."""

    revision: int
    is_stale: bool
    """Whether the caller holds another revision. Only then are the rest given."""
    attributes: str | None
    """As JSON."""
    ratings: str | None
    """Item keys, epoch seconds and ratings."""
    events: str | None
    """Of the latest: item keys, microseconds and type keys."""
    dismissed: str | None
    """Item keys."""


class Moment(NamedTuple):
    instance: str
    catalogue_revision: int
    written: int
    """How many ratings and events have ever been stored."""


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

        def if_stale(rows: str, *columns: str) -> str:
            joined = " || ',' || ".join(map(db.joined, columns))
            return f"CASE WHEN {stale} THEN (SELECT {joined} FROM {rows}) END"

        own, events = "WHERE user_key = u.key", "item_key, microsecond, type_key"
        newest_first = f"ORDER BY microsecond DESC LIMIT {LATEST_EVENTS}"
        latest = f"SELECT {events} FROM palate_events {own} {newest_first}"
        dismissed = f"SELECT DISTINCT item_key FROM palate_events {own} AND type_key = {DISMISS}"
        histories = (
            if_stale(
                f"palate_ratings {own}", "item_key", f"coalesce(rated_at, {int(UNDATED)})", "rating"
            ),
            if_stale(f"({latest}) AS latest", *events.split(", ")),
            if_stale(f"({dismissed}) AS dismissed", "item_key"),
        )
        self._sql = db.for_fetch(
            "SELECT instance, catalogue_revision, ratings_written + events_written, u.id,"
            f" u.revision, {stale}, CASE WHEN {stale} THEN CAST(u.attributes AS text) END,"
            f" {', '.join(histories)} "
            f"FROM palate_state LEFT JOIN {wanted} AS wanted ON true LEFT JOIN {source}"
        )

    def read(self, known: Mapping[str, int]) -> tuple[Moment, dict[str, ProfileRow]]:
        """A row for each of these users who is stored.

        `known` gives the revision that the caller holds for each user, or 0.
        """
        rows = self._db.fetch(self._sql, {"wanted": orjson.dumps(known).decode()})
        found = {row[3]: ProfileRow(*row[4:]) for row in rows if row[3] is not None}
        return Moment(*rows[0][:3]), found
