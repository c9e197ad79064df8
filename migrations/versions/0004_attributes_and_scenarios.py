"""Add items' descriptions, dates and attributes, and scenarios."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "palate_state",
        sa.Column("names_revision", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.add_column("palate_items", sa.Column("description", sa.Text))
    op.add_column("palate_items", sa.Column("added_at", sa.Double))
    op.add_column("palate_items", sa.Column("attributes", sa.JSON))
    op.add_column("palate_items", sa.Column("created_at", sa.Double))
    op.create_table("palate_attribute_names", sa.Column("name", sa.Text, primary_key=True))
    op.create_table(
        "palate_scenarios",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("options", sa.JSON, nullable=False),
    )
