"""Order the decisions about versions, and search titles the same way in any locale."""

import sqlalchemy as sa
from alembic import op

from palate.store.items import searchable

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("metadata_written", "last_decision", "live_decision", "last_activation"):
        op.add_column(
            "palate_state", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        )
    op.add_column(
        "palate_jobs", sa.Column("decision", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("palate_versions", sa.Column("load_error", sa.Text))
    op.add_column("palate_items", sa.Column("search", sa.LargeBinary))
    connection, last = op.get_bind(), 0
    titles = sa.text(
        "SELECT key, title FROM palate_items WHERE key > :last AND title IS NOT NULL "
        "ORDER BY key LIMIT 10000"
    )
    while rows := connection.execute(titles, {"last": last}).all():
        connection.execute(
            sa.text("UPDATE palate_items SET search = :search WHERE key = :key"),
            [{"key": key, "search": searchable(title)} for key, title in rows],
        )
        last = rows[-1].key
