"""Bring a database up to the current schema, safely when several processes start at once."""

from pathlib import Path

from sqlalchemy import column, func, inspect, select, table

from palate.errors import Conflict
from palate.store.database import Database

VERSION_TABLE = "palate_alembic_version"
_PACKAGE = Path(__file__).parent.parent
# Inside the package once it is installed, and beside it in a clone.
_FOLDER = next(filter(Path.is_dir, [_PACKAGE / "migrations", _PACKAGE.parent / "migrations"]))
_ADVISORY_LOCK = int.from_bytes(b"palate")


def migrate(db: Database) -> None:
    # Each file's name starts with its revision, so an up-to-date store need not import Alembic.
    known = sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))
    stored = _stored_revision(db)
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise Conflict(f"The database has schema {stored}, from a newer Palate. Upgrade Palate.")

    from alembic import command
    from alembic.config import Config

    with db.transaction() as connection:
        if not db.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
        command.upgrade(config, "head")


def _stored_revision(db: Database) -> str | None:
    with db.read() as connection:
        if not inspect(connection).has_table(VERSION_TABLE):
            return None
        stored: str | None = connection.scalar(select(table(VERSION_TABLE, column("version_num"))))
        return stored
