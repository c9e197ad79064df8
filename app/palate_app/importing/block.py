"""What every reader gives: a few rows of a table, with the lines they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

BLOCK_ROWS = 2_000


@dataclass
class Block:
    names: Sequence[str] | None
    """Column names, or None for a file without a header."""
    columns: Sequence[Sequence[Any]]
    lines: Sequence[int]
    unreadable: list[tuple[int, str]] = field(default_factory=list)
    delimiter: str | None = None
    """Set when every cell is text that may stand for a number or a missing value."""


def transposed(rows: Sequence[Sequence[Any]], width: int) -> list[Sequence[Any]]:
    return list(zip(*rows, strict=True)) if rows else [()] * width
