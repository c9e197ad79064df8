"""Bring a database up to the current schema, safely when several processes start at once."""

from pathlib import Path

from sqlalchemy import Connection, column, func, select, table, text
from sqlalchemy.schema import CreateSchema

from palate.errors import Conflict, Unavailable
from palate.store.database import Database
from palate.store.tables import metadata

VERSION_TABLE = "palate_alembic_version"
_PACKAGE = Path(__file__).parent.parent
# Inside the package once it is installed, and beside it in a clone.
_FOLDER = next(filter(Path.is_dir, [_PACKAGE / "migrations", _PACKAGE.parent / "migrations"]))
_ADVISORY_LOCK = int.from_bytes(b"palate")


def migrate(db: Database) -> None:
    # Each file's name starts with its revision, so an up-to-date store need not import Alembic.
    known = sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    stored = stored_revision(db)
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise Conflict(f"The database has schema {stored}, from a newer Palate. Upgrade Palate.")

    from alembic import command
    from alembic.config import Config

    with db.transaction() as connection:
        if not db.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            _create_schema(connection, getattr(db.engines, "schema", None))
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(config, "head")
        if not db.is_sqlite:
            # Hosts such as Supabase grant new tables to an anonymous role. This leaves it no rows.
            for name in [*metadata.tables, VERSION_TABLE]:
                connection.execute(text(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY"))


def _create_schema(connection: Connection, name: str | None) -> None:
    # IF NOT EXISTS would need the right to create schemas even where this one exists.
    if name and connection.scalar(select(func.current_schema())) is None:
        connection.execute(CreateSchema(name))


def stored_revision(db: Database) -> str | None:
    """None where there is no store."""
    found = f"SELECT 1 FROM sqlite_master WHERE name = '{VERSION_TABLE}'"
    with db.read() as connection:
        if not connection.scalar(
            text(found) if db.is_sqlite else select(func.to_regclass(VERSION_TABLE))
        ):
            return None
        versions = table(VERSION_TABLE, column("version_num"))
        stored: str | None = connection.scalar(select(func.max(versions.c.version_num)))
    if stored is None and not db.is_sqlite:
        raise Unavailable(
            "This role sees no rows in Palate's tables. Connect as their owner, or as a member of "
            "that role."
        )
    return stored
