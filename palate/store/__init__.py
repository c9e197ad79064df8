"""Everything that speaks SQL. One module a table; SQLite and Postgres run the same code."""

from palate.store.database import Database
from palate.store.opening import open_database

__all__ = ["Database", "open_database"]
