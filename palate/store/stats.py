"""Counts and settings, as the admin routes and commands show them."""

from sqlalchemy import func, select

from palate.contract.admin import Bounds, HistogramBar, SettingsChange, Stats, StoreSettings
from palate.scale import Scale
from palate.store.database import Database
from palate.store.event_counts import count_events
from palate.store.imports.log import accept_partial_imports, unfinished_imports
from palate.store.names import read_names
from palate.store.reports import read_accuracy
from palate.store.state import State, change_scale, get_state, read_state, set_goal
from palate.store.tables import items, jobs, ratings, users
from palate.store.versions import find_version

_MOST_BARS = 21
_LIVE_FIGURES = {
    "model_version": "The latest version to be measured on what arrived after it was made.",
    "rmse": "Its error on those ratings.",
    "baseline_rmse": "The error of `baseline` on them.",
    "ratings": "How many they were.",
    "ndcg_at_10": "Its lists against what users did next.",
    "simple_ndcg_at_10": "The best simple list against the same.",
    "questions": "How many lists those were.",
}


def store_settings(state: State) -> StoreSettings:
    return StoreSettings(
        scale=Bounds(min=state.scale.low, max=state.scale.high),
        scale_is_set=state.scale_is_set,
        liked_above=state.scale.threshold,
        goal=state.goal,
    )


def change_settings(db: Database, change: SettingsChange) -> StoreSettings:
    if change.scale or change.liked_above is not None:
        bounds = Scale(change.scale.min, change.scale.max) if change.scale else None
        change_scale(db, bounds, change.liked_above)
    if change.goal is not None:
        set_goal(db, change.goal)
    if change.accept_partial_imports:
        accept_partial_imports(db)
    return store_settings(get_state(db))


def get_stats(db: Database) -> Stats:
    with db.snapshot() as connection:
        state = read_state(connection)
        # Usual scales get a bar for each value; finer ones share bars, shown at their means.
        step = (state.scale.high - state.scale.low) / (_MOST_BARS - 1)
        bar = func.round((ratings.c.rating - state.scale.low) / step).label("bar")
        bars = connection.execute(
            select(bar, func.avg(ratings.c.rating), func.count()).group_by("bar").order_by("bar")
        ).all()
        live = find_version(connection, state.live_version) if state.live_version else None
        by_type = count_events(connection)
        return Stats(
            events=sum(by_type.values()),
            event_types=by_type,
            events_since_training=state.events_written - live.data.events_written if live else None,
            ratings=sum(count for _, _, count in bars),
            users=connection.execute(select(func.count(users.c.id))).scalar_one(),
            items=connection.execute(select(func.count(items.c.id))).scalar_one(),
            item_attributes=sorted(read_names(connection).attributes),
            histogram=[HistogramBar(rating=round(mean, 4), count=n) for _, mean, n in bars],
            settings=store_settings(state),
            live=live,
            ratings_since_training=(
                state.ratings_written - live.data.ratings_written if live else None
            ),
            metadata_since_training=(
                state.metadata_written - live.data.metadata_written if live else None
            ),
            unfinished_imports=[each.name for each in unfinished_imports(db, connection)],
        )


def vital_signs(db: Database) -> dict[tuple[str, str], float]:
    """Figures worth an alert that are cheap to read, by name and meaning."""
    with db.snapshot() as connection:
        state = read_state(connection)
        live = find_version(connection, state.live_version) if state.live_version else None
        statuses = dict(
            connection.execute(select(jobs.c.status, func.count()).group_by(jobs.c.status)).all()
        )
        unfinished = len(unfinished_imports(db, connection))
        latest = read_accuracy(connection, 1).rows
    figures = latest[0].model_dump() if latest else {}
    return {
        **{
            (f"live_{name}", meaning): figures[name]
            for name, meaning in _LIVE_FIGURES.items()
            if figures.get(name) is not None
        },
        ("model_version", "The live version, or 0."): state.live_version or 0,
        ("model_pinned", "Whether a rollback has stopped automatic training."): state.pinned,
        ("model_created_timestamp_seconds", "When the live version was trained."): (
            live.created_at.timestamp() if live else 0
        ),
        ("ratings_since_training", "Ratings stored since the live version's data was read."): (
            state.ratings_written - (live.data.ratings_written if live else 0)
        ),
        ("events_since_training", "Events stored since the live version's data was read."): (
            state.events_written - (live.data.events_written if live else 0)
        ),
        ("imports_unfinished", "Imports running or interrupted. They block training."): unfinished,
        **{
            (f"jobs_{status}", f"Jobs on record that are {status}."): statuses.get(status, 0)
            for status in ("queued", "running", "failed")
        },
    }
