"""Export. JSON Lines and Parquet read back unchanged; CSV and TSV are safe in a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from pathlib import PurePath
from typing import IO, Any, cast, get_args

import orjson

from palate.contract.admin import FileFormat, Kind
from palate.errors import InvalidInput
from palate.store import Database
from palate.store.dump import dump
from palate_app.importing import values
from palate_app.importing.columns import FIELDS
from palate_app.importing.formats import EXACT
from palate_app.importing.values import Style

_TIDIED: dict[str, Callable[[Any, Style], Any]] = {
    **dict.fromkeys(["user", "item"], values.read_id),
    **dict.fromkeys(["title", "description"], partial(values.read_text, "Description")),
    "genres": values.read_genres,
    "type": values.read_type,
}
_Blocks = Iterable[Sequence[Sequence[Any]]]
# A formula may start the cell, or start after a mark that another locale takes for the separator.
_FORMULA_START = re.compile(
    r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[=+@＝＋－＠]|\s*-(?!\d+$))|^(?=[\t\r])"
)


def format_of(name: str) -> FileFormat:
    ending = PurePath(name.lower().removesuffix(".gz")).suffix[1:].replace("ndjson", "jsonl")
    if ending not in get_args(FileFormat):
        raise InvalidInput("End the file's name in .csv, .tsv, .jsonl or .parquet.")
    return cast(FileFormat, ending)


def export(db: Database, kind: Kind, file_format: FileFormat, target: IO[bytes]) -> int:
    """Write every row of this kind as of one moment, and return how many there were."""
    return write_table(FIELDS[kind], dump(db, kind), file_format, target)


def write_table(
    fields: Sequence[str], given: _Blocks, file_format: FileFormat, target: IO[bytes]
) -> int:
    count = 0

    def blocks() -> _Blocks:
        nonlocal count
        for rows in filter(None, given):
            count += len(rows)
            yield rows

    if file_format == "parquet":
        _write_parquet(fields, blocks(), target)
    elif file_format == "jsonl":
        for rows in blocks():
            records = (dict(zip(fields, map(_compact, row), strict=True)) for row in rows)
            records = (_marked(each) if fields in FIELDS.values() else each for each in records)
            target.write(b"\n".join(map(orjson.dumps, records)) + b"\n")
    else:
        text = io.TextIOWrapper(target, "utf-8", newline="")
        writer = csv.writer(text, delimiter="," if file_format == "csv" else "\t")
        writer.writerow(fields)
        for rows in blocks():
            writer.writerows(map(_spreadsheet_cell, row) for row in rows)
        text.detach()
    return count


def _marked(record: dict[str, Any]) -> dict[str, Any]:
    """Where an import would tidy its text, such as the id " 12.0"."""
    for field, read in _TIDIED.items():
        value = record.get(field)
        if value is not None and not _survives(read, tuple(value) if field == "genres" else value):
            return record | {EXACT: True}
    return record


@lru_cache(2**16)
def _survives(read: Callable[[Any, Style], Any], value: Any) -> bool:
    try:
        return bool(read(value, Style()) == (list(value) if isinstance(value, tuple) else value))
    except (ValueError, InvalidInput):
        return False


def _compact(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _spreadsheet_cell(value: Any) -> Any:
    if not isinstance(value, (str, list, dict, bool)):
        return _compact(value)
    if isinstance(value, list) and not any(re.search(r"[|;,\\[{]", genre) for genre in value):
        value = "|".join(value)
    elif not isinstance(value, str):
        value = orjson.dumps(value).decode()
    return value if value.isalnum() else _FORMULA_START.sub("'", value)


def _write_parquet(fields: Sequence[str], blocks: _Blocks, target: IO[bytes]) -> None:
    import pyarrow
    import pyarrow.parquet

    types = {
        **dict.fromkeys(["rating", "timestamp", "value", "added_at", "score"], pyarrow.float64()),
        **dict.fromkeys(["genres", "because", "why"], pyarrow.list_(pyarrow.string())),
        "rank": pyarrow.int32(),
        "hidden": pyarrow.bool_(),
    }
    schema = pyarrow.schema(
        [(field, types.get(field, pyarrow.string())) for field in fields], {EXACT: "true"}
    )
    with pyarrow.parquet.ParquetWriter(target, schema) as writer:
        for rows in blocks:
            columns: dict[str, Sequence[Any]] = dict(
                zip(fields, zip(*rows, strict=True), strict=True)
            )
            if "attributes" in columns:
                columns["attributes"] = [orjson.dumps(each) for each in columns["attributes"]]
            writer.write_table(pyarrow.table(columns, schema))
