"""Times as files spell them. Some can be told only from the rest of their column."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from itertools import combinations
from time import time as clock
from typing import Any

import numpy as np
from dateutil import parser

from palate.contract.fields import any_seconds, epoch_seconds
from palate.errors import InvalidInput

_NUMERIC = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d{2})\b,?(.*)")
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(\d{6})?")
_CLOCK = re.compile(r"\d{1,2}:\d\d.*")
# Where year, month and day stand.
_ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
# 1970 to 2064 as a spreadsheet counts days. As seconds, one morning in 1970.
_FIRST_DAY, _LAST_DAY = 25_569, 60_000
_SMALL = 1e8
_TWO_DEFAULTS = datetime(2001, 1, 1), datetime(2002, 3, 3)


def plain_seconds(column: Sequence[Any]) -> np.ndarray | None:
    """The whole column at once, if it holds nothing but epoch seconds since 1973."""
    with suppress(ValueError, TypeError, OverflowError):
        seconds = np.fromiter(map(float, column), float, len(column))
        return seconds if seconds.min() > _SMALL and seconds.max() <= clock() else None
    return None


def time_of_day(cell: Any) -> float:
    """In seconds, or 0 if it is none."""
    if not _CLOCK.fullmatch(text := str(cell).strip()):
        return 0
    return any_seconds(_parsed(f"2000-01-01 {text}")) - any_seconds("2000-01-01")


class Dates:
    """Each date rules out the orders that cannot read it. A file may have to be read twice."""

    def __init__(self, order: str | None) -> None:
        self._given, self._orders = order, [order] if order in _ORDERS else list(_ORDERS)
        self._doubts: dict[tuple[str, str], str] = {}
        self._is_written = self._counts_up = False
        self._read_as: set[tuple[str, bool]] = set()

    def are_settled(self) -> bool:
        """Whether what has been read stands. If not, the file should be read again."""
        for pair in combinations(self._orders, 2):
            if example := self._doubts.get((pair[0], pair[1])):
                cures = " or ".join(f"--date-order {order}" for order in self._orders)
                raise InvalidInput(f"the date {example!r} is ambiguous. Pass {cures}.")
        used, self._read_as = self._read_as, set()
        return used <= {self._knowledge()}

    def _knowledge(self) -> tuple[str, bool]:
        return self._orders[0], self._counts_up and not self._is_written

    def read(self, cell: Any, may_be_future: bool = False) -> float:
        if isinstance(cell, date) and not isinstance(cell, datetime):
            cell = datetime.combine(cell, time())
        elif isinstance(cell, str | int | float | Decimal) and not isinstance(cell, bool):
            cell = self._read_text(str(cell).strip())
        self._is_written |= isinstance(cell, datetime)
        return any_seconds(cell) if may_be_future else epoch_seconds(cell)

    def _read_text(self, text: str) -> datetime | float:
        if compact := _COMPACT.fullmatch(text.removesuffix(".0")):
            return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
        if re.fullmatch(r"-?\d+([.,]\d+)?([eE]\+?\d{1,2})?", text):
            return self._read_number(float(text.replace(",", ".")))
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        if not (match := _NUMERIC.fullmatch(text)):
            return _parsed(text)
        orders = self._orders
        if match[2] == "." and not self._given:
            orders = ["day-first"]
        days = {order: day for order in orders if (day := _day(match.group(1, 3, 4), order))}
        if not days:
            raise ValueError(
                f"is no past date that is written {' or '.join(orders)}, as others are"
            )
        if orders is self._orders:
            self._orders = list(days)
            self._read_as.add(self._knowledge())
            for one, other in combinations(days, 2):
                if days[one] != days[other]:
                    self._doubts.setdefault((one, other), text)
        return _parsed(f"{next(iter(days.values()))}{match[5]}")

    def _read_number(self, number: float) -> float:
        while number >= 1e14:  # Microseconds or nanoseconds.
            number /= 1000 if number < 1e20 else number
        if not 0 < abs(number) < _SMALL:
            return number
        if self._given == "day-numbers":
            return round((number - _FIRST_DAY) * 86_400)
        is_day = _FIRST_DAY <= number < _LAST_DAY
        self._counts_up |= not is_day  # Small numbers that only give an order.
        self._read_as.add(self._knowledge())
        if not self._knowledge()[1]:
            raise ValueError(
                "is a spreadsheet's day number, and no date. Pass --date-order day-numbers"
                if is_day
                else "is no date, unlike the rest of its column"
            )
        return number


def _day(parts: Sequence[str], order: str) -> date | None:
    year, month, day = (parts[place] for place in _ORDERS[order])
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    with suppress(ValueError):
        found = date(century + int(year), int(month), int(day))
        if len(year) > 1 and (found - datetime.now(UTC).date()).days <= 1 + 366 * (len(year) == 4):
            return found
    return None


def _parsed(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    # The parser takes GMT+1 to lie behind GMT, as POSIX does and nobody else.
    text = re.sub(r"(?:GMT|UTC)(?=[-+]\d)|\(.*\)$", "", text)
    with suppress(ValueError, OverflowError):
        # Two defaults expose a date with a part missing, which the parser would fill in.
        one, other = (parser.parse(text, default=each, tzinfos=_zone) for each in _TWO_DEFAULTS)
        if one == other:
            return one
    raise ValueError("give epoch seconds, epoch milliseconds or a date such as 2024-01-31")


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("a zone's abbreviation is ambiguous")
    return offset
