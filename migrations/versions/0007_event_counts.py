"""Keep the number of events of each type."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column(
        "palate_event_types", sa.Column("events", sa.BigInteger, nullable=False, server_default="0")
    )
    op.execute(
        "UPDATE palate_event_types SET events ="
        " (SELECT count(*) FROM palate_events WHERE type_key = palate_event_types.key)"
    )
