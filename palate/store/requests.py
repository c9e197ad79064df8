"""Many requests' ratings and events, in one commit."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from palate.scale import ASSUMED_SCALE
from palate.store.database import Database
from palate.store.events import EventRow, merge_events
from palate.store.ratings import RatingRow, merge_ratings


def store_requests(db: Database, requests: Sequence[list[RatingRow] | list[EventRow]]) -> list[int]:
    """All are committed, or none. Gives each one's count of stored rows."""
    is_ratings = [bool(rows) and not isinstance(rows[0][2], str) for rows in requests]
    given: dict[bool, list[Any]] = {True: [], False: []}
    with db.write() as write:
        for rows, rates in zip(requests, is_ratings, strict=True):
            given[rates] += rows
            if rates:
                (write.scale or ASSUMED_SCALE).check([row[2] for row in given[True][-len(rows) :]])
        outcomes: dict[bool, Iterator[bool]] = {
            True: iter(merge_ratings(write, given[True])),
            False: iter(merge_events(write, given[False])),
        }
        counts = [
            sum(islice(outcomes[rates], len(rows)))
            for rows, rates in zip(requests, is_ratings, strict=True)
        ]
        if not any(counts):
            write.connection.rollback()
    return counts
