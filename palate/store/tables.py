"""The schema. A change here needs a migration; a test compares the two. A backup holds every table.

Users and items have the text `id` that callers know and a small integer `key` that ratings and
artefacts refer to. There are no foreign keys or sequences: all writes take one lock (see
`Database.write`), which keeps references whole and lets new rows go in by bulk load.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Numeric,
    Table,
    Text,
    text,
)

from palate.activity import DISMISS

metadata = MetaData()

# SQLite keeps whole NUMERIC values as integers, which are smaller and quicker to read.
_Number: Double[float] = Double().with_variant(Numeric(asdecimal=False), "sqlite")


def _counter(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, server_default="0")


def _key(name: str, kind: type[Integer] | type[Text] = Integer) -> Column[object]:
    return Column(name, kind, primary_key=True, autoincrement=False)


state = Table(
    "palate_state",
    metadata,
    _key("instance", Text),
    Column("revision", BigInteger, nullable=False),
    Column("catalogue_revision", BigInteger, nullable=False),
    Column("ratings_written", BigInteger, nullable=False),
    Column("scale_low", Double),
    Column("scale_high", Double),
    Column("liked_above", Double),
    Column("last_version", Integer, nullable=False),
    Column("live_version", Integer),
    Column("pinned", Boolean, nullable=False),
    _counter("metadata_written"),
    # Each request to train and each activation is a decision, and takes the next number.
    _counter("last_decision"),
    _counter("live_decision"),
    _counter("last_activation"),
    _counter("events_written"),
    Column("goal", JSON(none_as_null=True)),
    # Of what requests name: types of event, attributes, scenarios and experiments.
    _counter("names_revision"),
    # It signs the ids of lists.
    Column("list_key", Text),
)

users = Table(
    "palate_users",
    metadata,
    _key("key"),
    Column("id", Text, nullable=False),
    Column("attributes", JSON(none_as_null=True)),
    Column("revision", BigInteger, nullable=False),
    Index("palate_users_id", "id", unique=True),
)

# A deleted item keeps its key with a null id, so servers hear of it and the key is never reused.
items = Table(
    "palate_items",
    metadata,
    _key("key"),
    Column("id", Text),
    Column("title", Text),
    Column("genres", JSON(none_as_null=True)),
    Column("hidden", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("search", LargeBinary),
    Column("description", Text),
    Column("added_at", Double),
    Column("attributes", JSON(none_as_null=True)),
    # Null for what came before the first model: the day of the first import is no item's birthday.
    Column("created_at", Double),
    Index("palate_items_id", "id", unique=True),
    Index("palate_items_revision", "revision"),
)

# Without letter case. A name outlives its last item, so that no filter starts to fail.
attribute_names = Table("palate_attribute_names", metadata, _key("name", Text))

scenarios = Table(
    "palate_scenarios",
    metadata,
    _key("name", Text),
    Column("options", JSON, nullable=False),
)

ratings = Table(
    "palate_ratings",
    metadata,
    _key("user_key"),
    _key("item_key"),
    Column("rating", _Number, nullable=False),
    Column("rated_at", _Number),
    Index("palate_ratings_item", "item_key"),
    sqlite_with_rowid=False,
)

# `id` is the name without its letter case, and `name` is as it was first written.
event_types = Table(
    "palate_event_types",
    metadata,
    _key("key"),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    _counter("events"),
)

_dismissed = text(f"type_key = {DISMISS}")
events = Table(
    "palate_events",
    metadata,
    _key("user_key"),
    # Whole, so that an event sent again is exactly equal. UNDATED if it has no time.
    _key("microsecond", BigInteger),
    _key("item_key"),
    _key("type_key"),
    Column("value", Double),
    Column("list_id", Text),
    Index("palate_events_item", "item_key", "user_key"),
    Index(
        "palate_events_dismissed",
        "user_key",
        "item_key",
        sqlite_where=_dismissed,
        postgresql_where=_dismissed,
    ),
    sqlite_with_rowid=False,
)

# A transaction's ARRIVALs, under the number of ratings and events written by its end.
arrivals = Table(
    "palate_arrivals",
    metadata,
    _key("written", BigInteger),
    Column("arrivals", LargeBinary, nullable=False),
)

imports = Table(
    "palate_imports",
    metadata,
    _key("id"),
    Column("name", Text, nullable=False),
    Column("fingerprint", Text),
    Column("status", Text, nullable=False),
    Column("heartbeat", Double, nullable=False),
    # Of its latest change, or its undoing's. Null if it has changed nothing.
    Column("revision", BigInteger),
    Column("files", JSON(none_as_null=True)),
    # Before and after, if it set the scale.
    Column("scales", JSON(none_as_null=True)),
)

# What one transaction of an import did to one user or item. `removed` is null if it created them.
undo = Table(
    "palate_undo",
    metadata,
    _key("import_id"),
    _key("kind", Text),
    _key("owner", Text),
    _key("revision", BigInteger),
    Column("removed", LargeBinary),
    Column("added", LargeBinary),
)

jobs = Table(
    "palate_jobs",
    metadata,
    _key("id"),
    Column("kind", Text, nullable=False),
    Column("request", JSON, nullable=False),
    Column("scheduled", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("progress", Double, nullable=False),
    Column("stage", Text),
    Column("error", Text),
    Column("model_version", Integer),
    Column("metrics", JSON(none_as_null=True)),
    Column("attempts", Integer, nullable=False),
    Column("heartbeat", Double),
    Column("revision", BigInteger),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    _counter("decision"),
    Index("palate_jobs_status", "status"),
)

versions = Table(
    "palate_versions",
    metadata,
    _key("version"),
    Column("folder", Text, nullable=False),
    Column("checksum", Text, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("held_back", Text),
    Column("created_at", Double, nullable=False),
    Column("load_error", Text),
)


def _total(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False)


# Days count from 1970 in UTC. The scenario is empty for lists that name none.
lists = Table(
    "palate_lists",
    metadata,
    _key("day"),
    _key("scenario", Text),
    _key("version"),
    *map(_total, ["lists", "slots", "popular_slots", "new_slots"]),
)

# A compressed bit for each item's key.
shown = Table(
    "palate_shown",
    metadata,
    _key("day"),
    _key("scenario", Text),
    Column("item_keys", LargeBinary, nullable=False),
)

# By what a list's id says of it, which has no room for its scenario's whole name.
outcomes = Table(
    "palate_outcomes",
    metadata,
    _key("day"),
    _key("scenario_mark", BigInteger),
    _key("version"),
    _key("type", Text),
    _total("events"),
    Column("value", Double, nullable=False),
)

accuracy = Table(
    "palate_accuracy", metadata, _key("version"), Column("figures", JSON, nullable=False)
)

experiments = Table(
    "palate_experiments",
    metadata,
    _key("name", Text),
    Column("salt", BigInteger, nullable=False),
    Column("design", JSON, nullable=False),
    # By the name of each arm that has a model of its own, once it has been trained.
    Column("versions", JSON, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("stopped_at", Double),
    Column("kept", Text),
)

# By id, since a user may get a list before anything of theirs is stored.
IS_RUNNING = experiments.c.stopped_at.is_(None)

members = Table(
    "palate_members",
    metadata,
    _key("salt", BigInteger),
    _key("user_id", Text),
    Column("arm", Integer, nullable=False),
    Column("since", Double, nullable=False),
    sqlite_with_rowid=False,
)

# For some minutes, so that a worker's late counts do not bring an erased user back.
erasures = Table(
    "palate_erasures", metadata, _key("mark", Text), Column("at", Double, nullable=False)
)
