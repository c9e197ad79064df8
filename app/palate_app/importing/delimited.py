"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import chain, filterfalse, islice, repeat
from typing import IO

from palate.contract.limits import LINE_CHARACTERS, UNPACKED_BYTES
from palate.errors import InvalidInput, TooLarge
from palate_app.importing.table import (
    BLOCK_ROWS,
    SAMPLE_ROWS,
    Block,
    Knows,
    Row,
    find_table,
    is_number,
    to_block,
)

_SEPARATORS = ["::", "\t", ";", ",", "|", " "]
_UNDECODED = re.compile("[\udc80-\udcff]")
_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*')
csv.field_size_limit(LINE_CHARACTERS)


def read_lines(stream: IO[bytes], encoding: str) -> Iterator[list[str]]:
    # Undecodable bytes come through marked, so that the error can name their line.
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    line, size = 1, 0
    while chunk := text.read(2**18) + (rest := text.readline(LINE_CHARACTERS)):
        lines = list(io.StringIO(chunk if size else chunk.removeprefix("\ufeff"), newline=""))
        if not chunk.isascii() and _UNDECODED.search(chunk):
            raise UnicodeError(next(n for n, e in enumerate(lines, line) if _UNDECODED.search(e)))
        if not size and chunk[:200].count("\0") > len(chunk[:200]) // 4:
            raise UnicodeError(1)
        line, size = line + len(lines), size + len(chunk)
        if len(rest) == LINE_CHARACTERS:
            raise TooLarge(f"line {line - 1} is longer than {LINE_CHARACTERS:,} characters.")
        if size > UNPACKED_BYTES:
            raise TooLarge(f"it unpacks to more than {UNPACKED_BYTES >> 30} GiB. Split it.")
        yield lines


def read_delimited(lines: Iterator[str], knows: Knows, has_header: bool | None) -> Iterator[Block]:
    sample = list(islice(lines, SAMPLE_ROWS))
    readings = {each: _sampled(sample, each) for each in _SEPARATORS}
    shares = {each: _agreement(rows) for each, rows in readings.items()}
    is_one_column = any(len(row) == 1 and knows(row) for _, row in readings[" "][:3])
    shares[" "] *= 0 if is_one_column else 0.7  # Text has spaces of its own.
    separator = max(shares, key=shares.__getitem__) if max(shares.values()) > 0.3 else ","
    first, names, width = find_table(readings[separator], knows, has_header)
    if names is None and separator != "," and any(len(row) == 4 for _, row in readings[separator]):
        width += width == 3  # Only some ratings are dated. With commas it could be a decimal's.
    for line, cells in chain(*(readings[each] for each in _SEPARATORS[:-1])):
        if line < first and names is None and has_header is None and knows(cells) > 1:
            raise InvalidInput(
                f"line {line} is a header, but the rows have another separator or more cells. "
                "Make them agree, or pass --no-header and say which is which with --columns."
            )
    lines, line = islice(chain(sample, lines), first - 1, None), first
    if names:
        line += len(next(_records(lines, separator))[1])
    while width and (chunk := list(islice(lines, BLOCK_ROWS))):
        if columns := _split(chunk, separator, width):
            block = Block(names, columns, range(line, line := line + len(chunk)))
        else:
            rows, end = [], line + len(chunk)
            for cells, own in _records(chain(chunk, lines), separator):
                if own[1:]:
                    _require_closed(line, cells, own, separator, width)
                rows.append((line, cells))
                if (line := line + len(own)) >= end:
                    break
            block = to_block(rows, names, width)
        block.separator, block.first_line = separator, first
        yield block


def _split(lines: list[str], separator: str, width: int) -> list[list[str]] | None:
    """If every line is a whole row as it stands. Between tabs, a lone quote is then just text."""
    text = "".join(lines).replace("\r\n", "\n").rstrip("\r\n")
    if '"' in text and separator not in ("\t", "::"):
        return None
    if set(map(str.count, lines, repeat(separator))) != {width - 1} or "\r" in text:
        return None
    cells = text.replace("\n", separator).split(separator)
    if '"' in text:
        cells = [q[1].replace('""', '"') if (q := _QUOTED.fullmatch(c)) else c for c in cells]
    columns = [cells[place::width] for place in range(width)]
    return columns if len(cells) == width * len(lines) and all(map(str.strip, columns[0])) else None


def _records(lines: Iterator[str], separator: str) -> Iterator[tuple[list[str] | str, list[str]]]:
    """Each row's cells, or why it has none, and the lines that it took."""
    if separator == "::":
        yield from ((line.rstrip("\r\n").split("::"), [line]) for line in lines)
        return
    read, own = (
        partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True),
        list[str](),
    )
    reader = read(filterfalse(own.append, lines))  # Passes every line on, and keeps it.
    while True:
        try:
            for cells in reader:
                yield cells, own
                own.clear()
            return
        except csv.Error:
            try:
                cells = next(read(own, escapechar="\\"))  # As MySQL writes a quote.
            except csv.Error:
                cells = (
                    own[0].rstrip("\r\n").split("\t") if separator == "\t" and not own[1:] else []
                )
            yield cells or 'has a stray quote; inside a quoted cell, write " twice', own
            own.clear()


def _require_closed(
    line: int, cells: list[str] | str, own: list[str], separator: str, width: int
) -> None:
    """A cell may hold line breaks, but not lines that are shaped like rows."""
    shapes = {tuple(map(is_number, each.split(separator))) for each in own if each.strip()}
    shape = shapes.pop()
    if isinstance(cells, str) or (not shapes and len(shape) == width and any(shape)):
        raise InvalidInput(
            f"line {line} opens a quote that is not closed, and would swallow the rows below it. "
            'Put the cell in quotes, and write its own " twice.'
        )


def _sampled(sample: list[str], separator: str) -> list[Row]:
    if separator == "\t" and len({line.count("\t") for line in sample if line.strip()}) == 1:
        return [
            (n, [c.strip('"\r\n') for c in line.split("\t")]) for n, line in enumerate(sample, 1)
        ]
    rows, line = list[Row](), 1
    for cells, own in _records(iter(sample), separator):
        rows.append((line, own[0].split(separator) if isinstance(cells, str) else cells))
        line += len(own)
    return rows


def _agreement(rows: list[Row]) -> float:
    """The share of rows that have the usual number of cells, if that is more than one."""
    widths = Counter(len(cells) for _, cells in rows if "".join(cells).strip())
    return max((n for width, n in widths.items() if width > 1), default=0) / max(widths.total(), 1)
