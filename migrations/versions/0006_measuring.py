"""Add counts of lists and their outcomes, live accuracy and experiments."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def _key(name: str, kind: type[sa.Integer] | type[sa.Text] = sa.Integer) -> sa.Column[object]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _counts(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in names]


def upgrade() -> None:
    op.add_column("palate_state", sa.Column("list_key", sa.Text))
    op.execute(
        sa.text("UPDATE palate_state SET list_key = :new").bindparams(new=secrets.token_hex(16))
    )
    op.create_table(
        "palate_lists",
        _key("day"),
        _key("scenario", sa.Text),
        _key("version"),
        *_counts("lists", "slots", "popular_slots", "new_slots"),
    )
    op.create_table(
        "palate_shown",
        _key("day"),
        _key("scenario", sa.Text),
        sa.Column("item_keys", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "palate_outcomes",
        _key("day"),
        _key("scenario_mark", sa.BigInteger),
        _key("version"),
        _key("type", sa.Text),
        *_counts("events"),
        sa.Column("value", sa.Double, nullable=False),
    )
    op.create_table(
        "palate_accuracy", _key("version"), sa.Column("figures", sa.JSON, nullable=False)
    )
    op.create_table(
        "palate_experiments",
        _key("name", sa.Text),
        sa.Column("salt", sa.BigInteger, nullable=False),
        sa.Column("design", sa.JSON, nullable=False),
        sa.Column("versions", sa.JSON, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("stopped_at", sa.Double),
        sa.Column("kept", sa.Text),
    )
    op.create_table(
        "palate_members",
        _key("salt", sa.BigInteger),
        _key("user_id", sa.Text),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "palate_erasures", _key("mark", sa.Text), sa.Column("at", sa.Double, nullable=False)
    )
