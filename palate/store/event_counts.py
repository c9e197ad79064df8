"""The number of events of each type. Every write keeps it, since a scan of a log takes seconds."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, Connection, delete, func, select

from palate.store.database import Write
from palate.store.tables import event_types, events


def count_events(connection: Connection) -> dict[str, int]:
    """By the name of each type that has any."""
    counts = select(event_types.c.name, event_types.c.events).where(event_types.c.events > 0)
    return dict(connection.execute(counts.order_by(event_types.c.key)).all())


def add_counts(write: Write, by_type_key: Mapping[int, int]) -> None:
    for key, count in by_type_key.items():
        write.run(
            "UPDATE palate_event_types SET events = events + :count WHERE key = :key",
            key=key,
            count=count,
        )


def count_in(write: Write, sign: int, *conditions: ColumnElement[bool]) -> None:
    """Add the stored events that meet these, or with -1 take them off."""
    found = select(events.c.type_key, func.count()).where(*conditions).group_by(events.c.type_key)
    add_counts(write, {key: sign * count for key, count in write.connection.execute(found)})


def remove_events(write: Write, *conditions: ColumnElement[bool]) -> None:
    count_in(write, -1, *conditions)
    write.connection.execute(delete(events).where(*conditions))
