"""Timestamps as files spell them."""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from time import time as clock
from typing import Any

from dateutil import parser

from palate.contract.fields import epoch_seconds

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d{2})\b")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
# 1970 to 2064 as a spreadsheet counts days. As seconds, one morning in 1970.
_SPREADSHEET_DAYS = 25_569, 60_000
_TWO_DEFAULTS = datetime(2001, 1, 1), datetime(2002, 3, 3)


def plain_seconds(column: Sequence[Any]) -> list[float] | None:
    """The whole column at once, if it holds nothing but epoch seconds since 1973."""
    try:
        seconds = list(map(float, column))
    except (ValueError, TypeError):
        return None
    plain = min(seconds) > 1e8 and max(seconds) <= clock() and math.isfinite(sum(seconds))
    return seconds if plain else None


class Dates:
    """Reads one file's timestamps, and gathers what they show about 01/02/2024."""

    def __init__(self, order: str | None) -> None:
        self._order = order
        self.orders_seen: set[str] = set()
        self.ambiguous: str | None = None
        """The first date whose reading depended on an order that nobody gave."""
        self._day_numbers: set[bool] = set()

    @property
    def are_day_numbers(self) -> bool:
        """Whether every timestamp looks like a spreadsheet's date that lost its format."""
        return self._day_numbers == {True}

    def read(self, cell: Any) -> float:
        if isinstance(cell, str):
            cell = cell.strip()
            if len(cell) != 8 or not _COMPACT.fullmatch(cell):
                try:
                    cell = float(cell)
                except ValueError:
                    cell = self._written(cell)
        elif isinstance(cell, Decimal):
            cell = float(cell)
        elif isinstance(cell, date) and not isinstance(cell, datetime):
            cell = datetime.combine(cell, time())
        seconds = epoch_seconds(cell)
        self._day_numbers.add(_SPREADSHEET_DAYS[0] <= seconds < _SPREADSHEET_DAYS[1])
        return seconds

    def _written(self, text: str) -> datetime | float:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
        if re.fullmatch(r"\d{5,},\d+", text):
            return float(text.replace(",", "."))
        day_first = False
        if match := _DAY_AND_MONTH.match(text):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12:
                self.orders_seen.add("day-first" if first > 12 else "month-first")
            elif first != second and match[2] != "." and self._order is None:
                self.ambiguous = self.ambiguous or text
            day_first = self._order != "month-first"
        try:
            # Two defaults expose a date with a part missing, which the parser would fill in.
            one, other = (
                parser.parse(text, default=default, dayfirst=day_first, tzinfos=_known_zone)
                for default in _TWO_DEFAULTS
            )
        except (ValueError, OverflowError):
            one, other = _TWO_DEFAULTS
        if one != other:
            raise ValueError("give epoch seconds, epoch milliseconds or a date such as 2024-01-31")
        return one


def _known_zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset
