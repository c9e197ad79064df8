"""The one row that describes the whole store: revisions, the scale and the live version."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, delete, func, select, update

from palate.errors import Conflict
from palate.scale import ASSUMED_SCALE, Scale
from palate.store import tables
from palate.store.database import Database, Write, stored_scale


class StoreReplaced(Conflict):
    def __init__(self) -> None:
        super().__init__("The store was restored from a backup meanwhile. Try again.")


@dataclass(frozen=True)
class State:
    instance: str
    """Another one after a restore, when keys and numbers may come to mean other things."""
    revision: int
    catalogue_revision: int
    ratings_written: int
    scale: Scale
    scale_is_set: bool
    live_version: int | None
    pinned: bool
    metadata_written: int
    live_decision: int
    last_activation: int
    events_written: int
    goal: list[str]
    names_revision: int
    list_key: str


def read_state(connection: Connection) -> State:
    row = connection.execute(select(tables.state)).one()
    scale = stored_scale(row)
    return State(
        instance=row.instance,
        revision=row.revision,
        catalogue_revision=row.catalogue_revision,
        ratings_written=row.ratings_written,
        scale=scale or ASSUMED_SCALE,
        scale_is_set=scale is not None,
        live_version=row.live_version,
        pinned=row.pinned,
        metadata_written=row.metadata_written,
        live_decision=row.live_decision,
        last_activation=row.last_activation,
        events_written=row.events_written,
        goal=row.goal or [],
        names_revision=row.names_revision,
        list_key=row.list_key,
    )


def read_types(connection: Connection) -> dict[int, str]:
    """The names of the types of event, by key."""
    types = tables.event_types
    return dict(connection.execute(select(types.c.key, types.c.name)).all())


def get_state(db: Database) -> State:
    with db.read() as connection:
        return read_state(connection)


def keep_one_state(db: Database) -> None:
    """Loading an SQL dump over a store that was started once leaves its empty state behind."""
    state = tables.state
    with db.read() as connection:
        found = connection.scalars(select(state.c.instance).order_by(-state.c.revision)).all()
    if len(found) > 1:
        with db.transaction() as connection:
            connection.execute(delete(state).where(state.c.instance != found[0]))


def next_decision(connection: Connection) -> int:
    last = tables.state.c.last_decision
    connection.execute(update(tables.state).values(last_decision=last + 1))
    decision: int = connection.execute(select(last)).scalar_one()
    return decision


def count_metadata_written(write: Write, rows: int) -> None:
    write.run("UPDATE palate_state SET metadata_written = metadata_written + :n", n=rows)


def mark_catalogue_changed(write: Write) -> None:
    write.run("UPDATE palate_state SET catalogue_revision = revision")


def mark_names_changed(write: Write) -> None:
    write.run("UPDATE palate_state SET catalogue_revision = revision, names_revision = revision")


def set_scale(write: Write, scale: Scale) -> None:
    """Store the scale, unless a stored rating would fall outside it."""
    current = write.scale or ASSUMED_SCALE
    if scale.low > current.low or scale.high < current.high:
        rating = tables.ratings.c.rating
        low, high = write.connection.execute(select(func.min(rating), func.max(rating))).one()
        if low is not None and (low < scale.low or high > scale.high):
            raise Conflict(
                f"Stored ratings run from {low:g} to {high:g}, which the scale {scale} does not "
                "cover. Choose a scale that does."
            )
    write.connection.execute(
        update(tables.state).values(
            scale_low=scale.low, scale_high=scale.high, liked_above=scale.liked_above
        )
    )
    mark_catalogue_changed(write)


def change_scale(db: Database, bounds: Scale | None, liked_above: float | None) -> None:
    """Change either or both. New bounds put the liked threshold back to its default."""
    with db.write() as write:
        scale = write.scale or ASSUMED_SCALE
        if bounds and (bounds.low, bounds.high) != (scale.low, scale.high):
            scale = bounds
        set_scale(write, scale if liked_above is None else replace(scale, liked_above=liked_above))


def set_goal(db: Database, types: list[str]) -> None:
    with db.write() as write:
        write.connection.execute(update(tables.state).values(goal=types))
