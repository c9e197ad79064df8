"""A whole store, table by table, from one database to another. New tables need no mention here."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import JSON, URL, Connection, Table, Text, cast, delete, select, update

from palate.artefacts.store import folder_name
from palate.progress import Progress
from palate.store.database import Database, Write
from palate.store.migrate import migrate
from palate.store.tables import erasures, imports, jobs, metadata, state, versions

_ROWS_AT_A_TIME = 10_000


@contextmanager
def open_copy(path: Path) -> Iterator[Database]:
    """A store in a file of its own. One from an earlier release is migrated like any other."""
    with closing(Database(URL.create("sqlite", database=str(path)))) as copy:
        migrate(copy)
        yield copy


def take_copy(db: Database, copy: Database, progress: Progress) -> dict[str, int]:
    """Fill an empty copy as of one moment. Returns each table's number of rows."""
    with db.snapshot() as source, copy.write() as write:
        for table in metadata.sorted_tables:
            for index in table.indexes:  # They would take most of the time and half of the space.
                index.drop(write.connection)
        return _copy_tables(source, write, progress)


def put_back(copy: Database, write: Write, instance: str, progress: Progress) -> None:
    """Replace all of a store, which is known as `instance` from then on."""
    with copy.snapshot() as source:
        _copy_tables(source, write, progress)
    write.connection.execute(update(state).values(instance=instance))
    for number in write.connection.scalars(select(versions.c.version)).all():
        moved = update(versions).values(folder=folder_name(number, instance))
        write.connection.execute(moved.where(versions.c.version == number))


def holds_data(connection: Connection) -> bool:
    tables = set(metadata.sorted_tables) - {state, jobs, imports, erasures}
    return any(connection.execute(select(table).limit(1)).first() for table in tables)


def _copy_tables(source: Connection, write: Write, progress: Progress) -> dict[str, int]:
    # Other writers wait on the state's row, so it must stay the same row.
    write.connection.execute(
        update(state).values(dict(source.execute(select(state)).one()._mapping))
    )
    tables = [table for table in metadata.sorted_tables if table is not state]
    return {
        table.name: _copy_table(
            source, write, table, progress.part(n / len(tables), (n + 1) / len(tables))
        )
        for n, table in enumerate(tables)
    }


def _copy_table(source: Connection, write: Write, table: Table, progress: Progress) -> int:
    write.connection.execute(delete(table))
    columns = [cast(each, Text) if isinstance(each.type, JSON) else each for each in table.columns]
    query = select(*columns).order_by(*table.primary_key)
    count = 0
    for rows in source.execute(query.execution_options(yield_per=_ROWS_AT_A_TIME)).partitions():
        write.bulk_insert(table, list(map(tuple, rows)))
        count += len(rows)
        progress(0)
    return count
