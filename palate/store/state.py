"""The one row that describes the whole store: revisions, the scale and the live version."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, func, select, update

from palate.errors import Conflict
from palate.scale import ASSUMED_SCALE, Scale
from palate.store import tables
from palate.store.database import Database, Write, stored_scale


@dataclass(frozen=True)
class State:
    instance: str
    revision: int
    catalogue_revision: int
    ratings_written: int
    scale: Scale
    scale_is_set: bool
    live_version: int | None
    pinned: bool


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
    )


def get_state(db: Database) -> State:
    with db.read() as connection:
        return read_state(connection)


def mark_catalogue_changed(write: Write) -> None:
    write.run("UPDATE palate_state SET catalogue_revision = revision")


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
