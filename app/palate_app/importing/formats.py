"""Tell a file's format from its first bytes. Each is one library's rows, taken in blocks."""

import codecs
import gzip
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from typing import IO, Any, cast
from zipfile import BadZipFile

import orjson
from sqlalchemy import NullPool, create_engine, exc

from palate.contract.admin import ImportOptions
from palate.errors import InvalidInput
from palate.store.engines import parse_url
from palate_app.importing.delimited import read_delimited, read_lines
from palate_app.importing.table import (
    BLOCK_ROWS,
    SAMPLE_ROWS,
    Block,
    Knows,
    find_table,
    to_block,
)

EXACT = "palate_exact"
"""A key of a JSON object, or of a Parquet file's metadata."""


def peek(stream: IO[bytes], size: int) -> bytes:
    found = stream.read(size)
    stream.seek(0)
    return found


def read_file(stream: IO[bytes], knows: Knows, options: ImportOptions) -> Iterator[Block]:
    encoding = options.encoding or "utf-8"
    try:
        if peek(stream, 2) == b"\x1f\x8b":
            stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream, mode="rb"))
        opening = peek(stream, 4_000)
        text = opening.decode(encoding, "ignore").removeprefix("\ufeff")
        if opening.startswith(b"PAR1"):
            yield from _read_parquet(stream)
        elif opening.startswith(b"PK\x03\x04"):
            yield from _read_workbook(stream, knows, options)
        elif opening.startswith(b"\xd0\xcf\x11\xe0"):
            raise InvalidInput("it is an old or locked workbook. Save it as .xlsx or CSV.")
        elif re.match(r"\s*\[\s*[{\]]", text):
            yield from _in_blocks(_json_array(stream, encoding))
        elif re.match(r'(\s*.*\n){0,2}?\s*\{\s*"', text.lstrip()):  # A title may stand above.
            yield from _in_blocks(_json_lines(chain.from_iterable(read_lines(stream, encoding))))
        else:
            lines = chain.from_iterable(read_lines(stream, encoding))
            yield from read_delimited(lines, knows, options.header)
    except (EOFError, gzip.BadGzipFile, BadZipFile, zlib.error) as error:
        raise InvalidInput(f"the compressed data is damaged or cut short ({error}).") from None
    except UnicodeError as error:
        where = f"line {error.args[0]}" if isinstance(error.args[0], int) else "it"
        raise InvalidInput(
            f"{where} is not {encoding.upper()} text. Name the file's encoding, such as "
            "--encoding cp1252, --encoding latin-1 or --encoding utf-16."
        ) from None


def _json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    for line, text in enumerate(lines, 1):
        try:
            if text.strip():
                yield line, orjson.loads(text)
        except orjson.JSONDecodeError as error:
            yield line, error


def _json_array(stream: IO[bytes], encoding: str) -> Iterator[tuple[int, Any]]:
    import ijson

    chunks = codecs.iterdecode(iter(lambda: stream.read(2**16), b""), encoding)
    source = ijson.from_iter(
        chunk.lstrip("\ufeff" * (not n)).encode() for n, chunk in enumerate(chunks)
    )
    try:
        yield from enumerate(ijson.items(source, "item"), 1)
    except ijson.JSONError as error:
        raise InvalidInput(f"it is not valid JSON ({str(error).splitlines()[0]}).") from None


def _in_blocks(records: Iterator[tuple[int, Any]]) -> Iterator[Block]:
    names: dict[str, Any] = {}
    for is_exact, run in groupby(records, lambda r: type(r[1]) is dict and r[1].pop(EXACT, False)):
        while some := list(islice(run, BLOCK_ROWS)):
            objects = {line: _flat(record) for line, record in some if type(record) is dict}
            unreadable = [
                (
                    line,
                    f"is not valid JSON ({e.msg})"
                    if isinstance(e, orjson.JSONDecodeError)
                    else "is no object",
                )
                for line, e in some
                if line not in objects
            ]
            names |= dict.fromkeys(chain.from_iterable(objects.values()))
            if len(names) > 1_000:
                raise InvalidInput("its objects use more than 1,000 different names.")
            columns = [[record.get(name) for record in objects.values()] for name in names]
            yield Block(list(names), columns, list(objects), unreadable, is_exact=is_exact is True)


def _flat(record: dict[str, Any], depth: int = 3) -> dict[str, Any]:
    """{"user": {"id": 1}} has the column user.id."""
    if depth and dict in map(type, record.values()):
        for name in [n for n, value in record.items() if type(value) is dict and n != "attributes"]:
            record |= {f"{name}.{n}": v for n, v in _flat(record.pop(name), depth - 1).items()}
    return record


def _read_workbook(stream: IO[bytes], knows: Knows, options: ImportOptions) -> Iterator[Block]:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets: dict[str, Any] = {s.title: s for s in book.worksheets if any(map(any, s.values))}
        wanted = (options.sheet or options.kind or "ratings").casefold()
        chosen = [name for name in sheets if name.casefold() == wanted]
        if len(chosen := chosen or ([] if options.sheet else list(sheets))) != 1:
            raise InvalidInput(f"choose a sheet with --sheet NAME. With cells: {list(sheets)}.")
        sheets[chosen[0]].reset_dimensions()  # Some programs write them wrong.
        rows = enumerate(sheets[chosen[0]].values, 1)
        first, names, width = find_table(
            sample := list(islice(rows, SAMPLE_ROWS)), knows, options.header
        )
        rest = chain(sample[first - 1 + bool(names) :], rows)
        while some := list(islice(rest, BLOCK_ROWS)):
            (block := to_block(some, names, width)).first_line = first
            yield block
    except (KeyError, OSError, SyntaxError, ValueError) as error:
        raise InvalidInput(
            f"the workbook cannot be read ({error}). Save it as .xlsx or CSV."
        ) from None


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
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)  # Or it keeps all it has read.
        is_exact = EXACT.encode() in (file.schema_arrow.metadata or ())
        for rows in file.iter_batches(BLOCK_ROWS):
            lines = range(line, line := line + len(rows))
            yield Block(
                rows.schema.names, list(map(values, rows.columns)), lines, is_exact=is_exact
            )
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
                yield Block(
                    names, list(zip(*rows, strict=True)), range(line, line := line + len(rows))
                )
    except (exc.SQLAlchemyError, ImportError) as error:
        cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
        raise InvalidInput(f"the database refused it: {cause}") from None
