"""CSV and its relatives: find the separator and the header, then read rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, filterfalse, islice

from palate.contract.limits import LINE_CHARACTERS
from palate.errors import InvalidInput
from palate_app.importing.block import BLOCK_ROWS, Block, transposed

_DELIMITERS = ["::", "\t", ";", ",", "|", " "]
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d+)?\s*")
csv.field_size_limit(LINE_CHARACTERS)

Row = tuple[int, list[str] | str]
"""The line where a row starts, and its cells or the reason that it has none."""


def read_delimited(
    lines: Iterator[str],
    is_header: Callable[[Sequence[str]], bool],
    has_header: bool | None,
    fewest_columns: int,
) -> Iterator[Block]:
    sample = list(islice(lines, _SAMPLE_LINES))
    readings = {delimiter: _sample_rows(sample, delimiter) for delimiter in _DELIMITERS}
    if not any(line.strip() for line in sample):
        return
    delimiter, first_line, names, width = (
        has_header is not False and _named_layout(readings, is_header)
    ) or _likeliest_layout(readings, has_header, fewest_columns)

    rows = _rows(islice(chain(sample, lines), first_line - 1, None), delimiter, first_line)
    if names is not None:
        next(rows)
    while some := list(islice(rows, BLOCK_ROWS)):
        yield _block(some, names, width, delimiter)


_Layout = tuple[str, int, list[str] | None, int]
_Readings = dict[str, list[tuple[int, list[str]]]]


def _named_layout(
    readings: _Readings, is_header: Callable[[Sequence[str]], bool]
) -> _Layout | None:
    """The first row with the names we look for that is as wide as the rows below it."""
    candidates = []
    for order, (delimiter, rows) in enumerate(readings.items()):
        for index, (line, cells) in enumerate(rows[:20]):
            if is_header(cells):
                below = [_width(row) for _, row in rows[index + 1 :]]
                fitting = sum(min(2, _width(cells)) <= width <= len(cells) for width in below)
                if 2 * fitting >= len(below):
                    names = cells[: max([_width(cells), *(w for w in below if w <= len(cells))])]
                    rank = (len(names) == 1, delimiter == " ", line, order)
                    candidates.append((rank, (delimiter, line, names, len(names))))
    if not candidates:
        return None
    (single, *_), layout = min(candidates)
    # A lone word such as "Users" above a table is its title, not a header of one column.
    wider = any(_agreement(readings[each], 2)[0] > 0.5 for each in _DELIMITERS[:-1])
    return None if single and wider else layout


def _likeliest_layout(readings: _Readings, has_header: bool | None, fewest: int) -> _Layout:
    """With no known names: the separator on which most rows agree."""
    agreement = {each: _agreement(rows, max(2, fewest)) for each, rows in readings.items()}
    delimiter = max(_DELIMITERS, key=lambda each: agreement[each][0] * (0.5 if each == " " else 1))
    share, width = agreement[delimiter]
    if not share:
        delimiter, width = ",", max((_width(cells) for _, cells in readings[","]), default=1)
    rows = readings[delimiter]
    # Lines of one cell above the table are its title.
    line, first = next((row for row in rows if _width(row[1]) > 1), rows[0] if rows else (1, []))
    if has_header is None:
        has_header = not any(_NUMBER.fullmatch(cell) for cell in first)
    if has_header:
        return delimiter, line, first[: _width(first)], _width(first)
    if fewest == width == 3 and any(_width(cells) == 4 for _, cells in rows) and delimiter != ",":
        width = 4  # Only some ratings are dated. With commas it could be a decimal comma.
    return delimiter, line, None, width


def _agreement(rows: list[tuple[int, list[str]]], fewest: int) -> tuple[float, int]:
    """The usual width of rows that are wide enough, and the share of all rows that have it."""
    wide = [cells for _, cells in rows if len(cells) >= fewest]
    if not wide:
        return 0, 0
    width, count = Counter(map(len, wide)).most_common(1)[0]
    filled = max(_width(cells) for cells in wide if len(cells) == width)
    return count / len(rows), max(filled, min(width, fewest + 1))


def _width(cells: list[str]) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if cells[n - 1].strip()), 0)


def _sample_rows(sample: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    found = []
    try:
        for line, cells in _rows(sample, delimiter, 1):
            if isinstance(cells, list) and _width(cells):
                found.append((line, cells))
    except InvalidInput:
        pass  # The sample may end inside a quoted cell.
    return found


def _rows(lines: Iterable[str], delimiter: str, line: int) -> Iterator[Row]:
    if delimiter == "::":
        yield from enumerate((text.rstrip("\r\n").split("::") for text in lines), line)
        return
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True, strict=True)
    latest: deque[str] = deque(maxlen=1)
    reader = read(filterfalse(latest.append, lines))  # Passes every line on, and keeps the last.
    first = line
    while True:
        try:
            for cells in reader:
                yield line, cells
                line = first + reader.line_num
            return
        except csv.Error:
            if first + reader.line_num > line + 1:
                # Skipping it would silently take the lines it swallowed along.
                raise InvalidInput(f"line {line} opens a quote that is not closed.") from None
            try:
                yield line, next(read(latest, escapechar="\\"))  # As MySQL writes a quote.
            except csv.Error:
                yield line, 'has a stray quote; inside a quoted cell, write " twice'
            line += 1


def _block(rows: list[Row], names: list[str] | None, width: int, delimiter: str) -> Block:
    lines, kept, unreadable = [], [], []
    for line, cells in rows:
        if isinstance(cells, str):
            unreadable.append((line, cells))
            continue
        if len(cells) != width or not cells[0].strip():
            filled = _width(cells)
            if filled > width:
                unreadable.append((line, f"has {filled} cells where {width} are expected"))
            if not 0 < filled <= width:
                continue
            cells = (cells + [""] * width)[:width]
        if cells != names:
            lines.append(line)
            kept.append(cells)
    return Block(names, transposed(kept, width), lines, unreadable, delimiter)
