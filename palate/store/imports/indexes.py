"""In SQLite, an index by item is built many times faster at the end of a large first import."""

from sqlalchemy import Connection, Index

from palate.store.database import Database, Write
from palate.store.imports.log import unfinished_imports
from palate.store.tables import events, ratings

_BY_ITEM = [
    each
    for table in (ratings, events)
    for each in table.indexes
    if str(each.name).endswith("_item")
]
_STEPS_WORTH_IT = 30


def put_off_indexes(write: Write, steps: int) -> None:
    """Only before the first model, since building them holds up every other write."""
    if write.db.is_sqlite and not write.has_model and steps >= _STEPS_WORTH_IT:
        for index in _BY_ITEM:
            index.drop(write.connection, checkfirst=True)


def restore_indexes(db: Database, at_once: bool = False) -> None:
    """The first training does this too, in case the import died."""
    if not db.is_sqlite:
        return
    with db.read() as connection:
        is_importing = any(each.is_alive for each in unfinished_imports(db, connection))
        if not _missing(connection) or (is_importing and not at_once):
            return
    with db.transaction() as connection:
        for index in _missing(connection):
            index.create(connection)


def _missing(connection: Connection) -> list[Index]:
    names = set(connection.exec_driver_sql("SELECT name FROM sqlite_master").scalars())
    return [index for index in _BY_ITEM if index.name not in names]
