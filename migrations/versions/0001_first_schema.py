"""Create the first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def upgrade() -> None:
    number: sa.Double[float] = sa.Double().with_variant(sa.Numeric(asdecimal=False), "sqlite")
    state = op.create_table(
        "palate_state",
        sa.Column("instance", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("catalogue_revision", sa.BigInteger, nullable=False),
        sa.Column("ratings_written", sa.BigInteger, nullable=False),
        sa.Column("scale_low", sa.Double),
        sa.Column("scale_high", sa.Double),
        sa.Column("liked_above", sa.Double),
        sa.Column("last_version", sa.Integer, nullable=False),
        sa.Column("live_version", sa.Integer),
        sa.Column("pinned", sa.Boolean, nullable=False),
    )
    counters = dict.fromkeys(["revision", "catalogue_revision", "ratings_written"], 0)
    op.bulk_insert(
        state, [{"instance": secrets.token_hex(4), "last_version": 0, "pinned": False, **counters}]
    )
    op.create_table(
        "palate_users",
        _key("key"),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("attributes", sa.JSON),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Index("palate_users_id", "id", unique=True),
    )
    op.create_table(
        "palate_items",
        _key("key"),
        sa.Column("id", sa.Text),
        sa.Column("title", sa.Text),
        sa.Column("genres", sa.JSON),
        sa.Column("hidden", sa.Boolean, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Index("palate_items_id", "id", unique=True),
        sa.Index("palate_items_revision", "revision"),
    )
    op.create_table(
        "palate_ratings",
        _key("user_key"),
        _key("item_key"),
        sa.Column("rating", number, nullable=False),
        sa.Column("rated_at", number),
        sa.Index("palate_ratings_item", "item_key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "palate_imports",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("heartbeat", sa.Double, nullable=False),
    )
    op.create_table(
        "palate_jobs",
        _key("id"),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("scheduled", sa.Boolean, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("progress", sa.Double, nullable=False),
        sa.Column("stage", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("model_version", sa.Integer),
        sa.Column("metrics", sa.JSON),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("heartbeat", sa.Double),
        sa.Column("revision", sa.BigInteger),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Index("palate_jobs_status", "status"),
    )
    op.create_table(
        "palate_versions",
        _key("version"),
        sa.Column("folder", sa.Text, nullable=False),
        sa.Column("checksum", sa.Text, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("held_back", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
    )
