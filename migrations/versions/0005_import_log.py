"""Keep a record of every import, and what it takes to undo it."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    unfinished = op.get_bind().execute(sa.text("SELECT name, heartbeat FROM palate_imports")).all()
    op.drop_table("palate_imports")
    imports = op.create_table(
        "palate_imports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("heartbeat", sa.Double, nullable=False),
        sa.Column("revision", sa.BigInteger),
        sa.Column("files", sa.JSON),
        sa.Column("scales", sa.JSON),
    )
    for number, (name, heartbeat) in enumerate(unfinished, 1):
        op.execute(
            imports.insert().values(id=number, name=name, status="running", heartbeat=heartbeat)
        )
    op.create_table(
        "palate_undo",
        sa.Column("import_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("removed", sa.LargeBinary),
        sa.Column("added", sa.LargeBinary),
    )
