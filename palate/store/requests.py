"""Many requests' ratings and events, in one commit."""

from collections.abc import Sequence
from itertools import compress, islice
from typing import NamedTuple

from palate.scale import ASSUMED_SCALE
from palate.store.database import Database
from palate.store.events import EventRow, merge_events
from palate.store.ratings import RatingRow, merge_ratings
from palate.store.reports import credit


class Posted(NamedTuple):
    """One request's."""

    ratings: Sequence[RatingRow] = ()
    events: Sequence[EventRow] = ()
    list_ids: Sequence[str | None] = ()
    """For each of the ratings, if any has one."""


def store_requests(db: Database, requests: Sequence[Posted]) -> list[int]:
    """All are committed, or none. Gives each one's count of stored rows."""
    with db.write() as write:
        for each in requests:
            (write.scale or ASSUMED_SCALE).check([row[2] for row in each.ratings])
        rated = iter(merge_ratings(write, [row for each in requests for row in each.ratings]))
        done = iter(merge_events(write, [row for each in requests for row in each.events]))
        counts, carried = [], list[tuple[str, str, float | None]]()
        for ratings, events, list_ids in requests:
            new_ratings, new_events = (
                list(islice(rated, len(ratings))),
                list(islice(done, len(events))),
            )
            counts.append(sum(new_ratings) + sum(new_events))
            carried += [(own, "rating", None) for own in compress(list_ids, new_ratings) if own]
            carried += [(e[5], e[2], e[4]) for e in compress(events, new_events) if e[5]]
        credit(write, carried)
        if not any(counts):
            write.connection.rollback()
    return counts
