"""Tell a file's format from its first bytes, and read the formats whose cells have types."""

import gzip
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import IO, Any, cast
from zipfile import BadZipFile

import orjson
from sqlalchemy import NullPool, create_engine, exc

from palate.contract.admin import ImportOptions, Kind
from palate.errors import InvalidInput
from palate.store.engines import parse_url
from palate_app.importing.block import BLOCK_ROWS, Block, transposed
from palate_app.importing.columns import REQUIRED, is_header, parse_mapping
from palate_app.importing.delimited import read_delimited
from palate_app.importing.text import read_lines


def starts_with(stream: IO[bytes], magic: bytes) -> bool:
    found = stream.read(len(magic))
    stream.seek(0)
    return found == magic


def read_file(stream: IO[bytes], kind: Kind, options: ImportOptions) -> Iterator[Block]:
    try:
        if starts_with(stream, b"\x1f\x8b"):
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
        if starts_with(stream, b"PAR1"):
            yield from _read_parquet(stream)
        else:
            yield from _read_text(read_lines(stream, options.encoding or "utf-8"), kind, options)
    except (EOFError, gzip.BadGzipFile, BadZipFile, zlib.error) as error:
        raise InvalidInput(f"the compressed data is damaged or cut short ({error}).") from None


def _read_text(lines: Iterator[str], kind: Kind, options: ImportOptions) -> Iterator[Block]:
    opening = list(islice(lines, 20))
    lines = chain(opening, lines)
    starts = [start for line in opening if (start := "".join(line[:100].split()))]
    joined = "".join(starts)
    if joined.startswith("[{"):
        raise InvalidInput("this is one JSON array. Save it as JSON Lines: an object a line.")
    # A title may stand above the first object.
    if joined.startswith('{"') or any(start.startswith('{"') for start in starts[:3]):
        return _read_json_lines(lines)
    names_fields = partial(is_header, kind=kind, mapping=parse_mapping(options.columns))
    return read_delimited(lines, names_fields, options.header, len(REQUIRED[kind]))


def _read_json_lines(lines: Iterator[str]) -> Iterator[Block]:
    numbered = (pair for pair in enumerate(lines, 1) if pair[1].strip())
    names: dict[str, Any] = {}
    while some := list(islice(numbered, BLOCK_ROWS)):
        records, unreadable = {}, []
        for line, text in some:
            try:
                record = orjson.loads(text)
            except orjson.JSONDecodeError as error:
                unreadable.append((line, f"is not valid JSON ({error.msg})"))
                continue
            if isinstance(record, dict):
                records[line] = record
                names.update(record)
            else:
                unreadable.append((line, "is not a JSON object"))
        if len(names) > 1_000:
            raise InvalidInput("its objects use more than 1,000 different names.")
        columns = [[record.get(name) for record in records.values()] for name in names]
        yield Block(list(names), columns, list(records), unreadable)


def _read_parquet(stream: IO[bytes]) -> Iterator[Block]:
    import pyarrow
    import pyarrow.parquet

    def values(column: Any) -> list[Any]:
        if pyarrow.types.is_timestamp(column.type):
            column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
        elif pyarrow.types.is_float32(column.type):
            # Through text, so that 4.1 does not arrive as 4.099999904632568.
            column = column.cast(pyarrow.string()).cast(pyarrow.float64())
        return list(column.to_pylist())

    line = 1
    try:
        for rows in pyarrow.parquet.ParquetFile(stream).iter_batches(BLOCK_ROWS):
            columns = [values(column) for column in rows.columns]
            yield Block(rows.schema.names, columns, range(line, line + len(rows)))
            line += len(rows)
    except (pyarrow.ArrowException, OSError, OverflowError, UnicodeError) as error:
        raise InvalidInput(f"the Parquet data cannot be read ({error}).") from None


def read_query(url: str, query: str) -> Iterator[Block]:
    """Stream a query from the user's own database, in a transaction that cannot write."""
    source, schema = parse_url(url), None
    if source.get_backend_name() == "sqlite":
        source = source.set(database=f"file:{source.database}", query={"mode": "ro", "uri": "true"})
    elif source.get_backend_name() == "postgresql":
        from palate.store import postgres  # Its driver takes a while to import.

        schema, source = source.query.get("schema"), postgres.for_libpq(source)
    try:
        with create_engine(source, poolclass=NullPool).connect() as connection:
            connection.execution_options(no_parameters=True, postgresql_readonly=True)
            if schema:
                connection.exec_driver_sql(f"SET LOCAL {postgres.search_path(schema)}")
            result = connection.execution_options(yield_per=BLOCK_ROWS).exec_driver_sql(query)
            names, line = list(result.keys()), 1
            for rows in result.partitions(BLOCK_ROWS):
                yield Block(names, transposed(rows, len(names)), range(line, line + len(rows)))
                line += len(rows)
    except (exc.SQLAlchemyError, ImportError) as error:
        cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
        raise InvalidInput(f"the database refused it: {cause}") from None
