"""Add events, the goal, and the feed that keeps trends live."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _key(name: str, kind: type[sa.Integer] = sa.Integer) -> sa.Column[int]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.add_column(
        "palate_state",
        sa.Column("events_written", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.add_column("palate_state", sa.Column("goal", sa.JSON))
    op.create_table(
        "palate_event_types",
        _key("key"),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
    )
    dismissed = sa.text("type_key = 1")
    op.create_table(
        "palate_events",
        _key("user_key"),
        _key("microsecond", sa.BigInteger),
        _key("item_key"),
        _key("type_key"),
        sa.Column("value", sa.Double),
        sa.Column("list_id", sa.Text),
        sa.Index("palate_events_item", "item_key", "user_key"),
        sa.Index(
            "palate_events_dismissed",
            "user_key",
            "item_key",
            sqlite_where=dismissed,
            postgresql_where=dismissed,
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "palate_arrivals",
        _key("written", sa.BigInteger),
        sa.Column("arrivals", sa.LargeBinary, nullable=False),
    )
