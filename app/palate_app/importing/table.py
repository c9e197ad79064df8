"""A few rows of a table, as every format gives them, and where a sheet's table starts."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from palate.errors import InvalidInput

BLOCK_ROWS = 5_000
SAMPLE_ROWS = 200
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[-\d.,:/ eE+TZ]*")

Row = tuple[int, Sequence[Any]]
"""The line that it starts on, and its cells."""
Knows = Callable[[Sequence[str]], int]
"""How surely these cells name the fields that are needed: 0, 1 or 2."""


@dataclass
class Block:
    names: Sequence[str] | None
    """None for a table without a header."""
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]
    unreadable: list[tuple[int, str]] = field(default_factory=list)
    separator: str | None = None
    """Set if every cell is text."""
    is_exact: bool = False
    """Set for our own exports, whose text is taken as it stands."""
    first_line: int = 1


def text_of(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def filled(cells: Sequence[Any]) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((n for n in range(len(cells), 0, -1) if text_of(cells[n - 1])), 0)


def is_number(cell: Any) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(text_of(cell)))


def find_table(
    sample: list[Row], knows: Knows, has_header: bool | None
) -> tuple[int, list[str] | None, int]:
    """The line of the table's first row, its names if that is a header, and its width.

    That is the first row as wide as most. It is a header unless it holds a number.
    """
    rows = [(line, [text_of(cell) for cell in cells[: filled(cells)]]) for line, cells in sample]
    several = [row for row in rows if sum(map(bool, row[1])) > 1]
    rows = (
        several if 2 * len(several) >= len([r for r in rows if r[1]]) else [r for r in rows if r[1]]
    )
    if not rows:
        return 1, None, 0
    usual = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    wide = [row for row in rows if len(row[1]) >= usual]
    last = next(n for n, (_, cells) in enumerate(wide) if len(cells) == usual)
    line, first = wide[0]
    if has_header is not False:
        line, first = next((row for row in wide[: last + 1] if knows(row[1]) > 1), wide[0])
    if has_header is None and usual > 2 and first == list(map(str, range(usual))):
        raise InvalidInput(
            f"line {line} could be data or the columns' numbers. Pass --no-header if it is data. "
            "Otherwise pass --header, and say which is which with --columns."
        )
    if has_header or (has_header is None and (knows(first) > 1 or not any(map(is_number, first)))):
        return line, first, len(first)
    line = min([line, *(at for at, cells in rows if any(map(is_number, cells[:1] + cells[2:3])))])
    full = len(dict(sample)[wide[last][0]])  # With its empty cells, which other rows may fill.
    return line, None, max(len(cells) for _, cells in rows if len(cells) <= full)


def to_block(rows: Sequence[Row], names: list[str] | None, width: int) -> Block:
    lines, kept, unreadable = [], [], []
    for line, cells in rows:
        if isinstance(cells, str):
            unreadable.append((line, cells))
        elif len(cells) > width and filled(cells) > width:
            unreadable.append((line, f"has {filled(cells)} cells where {width} are expected"))
        elif len(cells) == 1 < width - 1 and isinstance(cells, list) and filled(cells):
            unreadable.append((line, f"has 1 cell where {width} are expected"))
        elif cells and (text_of(cells[0]) or filled(cells)):
            lines.append(line)
            kept.append(cells if len(cells) == width else [*cells, *[""] * width][:width])
    return Block(names, list(zip(*kept, strict=True)) or [()] * width, lines, unreadable)
