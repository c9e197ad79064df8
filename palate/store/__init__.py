"""Everything that speaks SQL. One module a table; SQLite and Postgres run the same code."""

from palate.settings import Settings
from palate.store.database import Database
from palate.store.migrate import migrate

__all__ = ["Database", "open_database"]


def open_database(settings: Settings) -> Database:
    """Connect, and apply any migrations that are due."""
    db = Database(settings)
    migrate(db)
    return db
