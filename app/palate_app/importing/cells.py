"""Turn cells into checked values. Each reader raises ValueError with the cure."""

import math
import re
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

import orjson
from pydantic import TypeAdapter, ValidationError

from palate.contract.fields import Attributes, Description, EventType, Genres, Id, Title

_MISSING = {"", "?", "null", "\\n", "n/a", "#n/a", "nan", "nat"}
_NO_GENRES = "(no genres listed)"
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,(\d+)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})([.,]\d+)?", re.ASCII)
# With decimals, which tell the two marks apart: 1,250.5 or 1.250,5 or 1 250,5.
_THOUSANDS = re.compile(
    r"-?[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(\1\d{3}){0,3}(?!\1)[.,]\d+", re.ASCII
)
_FLAGS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_TIME_LIKE = re.compile(r"\d{6}|\d+[-/.]\d+[-/.]\d")
_ID, _TYPE, _TITLE, _GENRES, _ATTRIBUTES = (
    TypeAdapter[Any](kind) for kind in (Id, EventType, Title, Genres, Attributes)
)


def _checked(adapter: TypeAdapter[Any], value: Any) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise ValueError(error.errors()[0]["msg"]) from None


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() in _MISSING
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def read_id(cell: Any, delimiter: str | None) -> str:
    if delimiter:
        cell = cell.strip()
    elif isinstance(cell, UUID):
        cell = str(cell)
    elif isinstance(cell, float | Decimal) and math.isfinite(cell) and abs(float(cell)) < 2**53:
        cell = int(cell) if cell == int(cell) else cell
    if cell is None or cell == "":
        raise ValueError("is missing")
    return str(_checked(_ID, cell))


def read_number(cell: Any, delimiter: str | None) -> float:
    if is_missing(cell):
        raise ValueError("is missing")
    if isinstance(cell, str):
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if grouped := _THOUSANDS.fullmatch(cell):
            cell = cell.replace(grouped[1], "").replace(",", ".")
        elif comma := _DECIMAL_COMMA.fullmatch(cell):
            if len(comma[1]) == 3 and delimiter != ";":
                raise ValueError("could be a decimal or thousands; write it with a point")
            cell = cell.replace(",", ".")
        cell = float(cell) if _DECIMAL.fullmatch(cell) else None
    if isinstance(cell, bool) or not isinstance(cell, int | float | Decimal):
        raise ValueError("is not a number")
    if not math.isfinite(cell):
        raise ValueError("is not a finite number")
    return float(cell)


def read_value(cell: Any, delimiter: str | None) -> float | None:
    return None if is_missing(cell) else read_number(cell, delimiter)


def read_type(cell: Any, _delimiter: str | None) -> str:
    if is_missing(cell):
        raise ValueError("is missing")
    if _TIME_LIKE.match(str(cell).strip()):
        raise ValueError("looks like a time. Say which column is which with --columns")
    return str(_checked(_TYPE, str(cell)))


def read_title(cell: Any, delimiter: str | None) -> str | None:
    if delimiter:
        cell = cell.strip() or None
    if isinstance(cell, int | float):
        cell = None if is_missing(cell) else str(cell)
    return None if cell is None else str(_checked(_TITLE, cell))


def read_description(cell: Any, _delimiter: str | None) -> str | None:
    return None if is_missing(cell) else str(_checked(TypeAdapter(Description), str(cell)))


def read_genres(cell: Any, _delimiter: str | None) -> list[str] | None:
    """A list, a JSON list, or names split by the first of | ; , that occurs."""
    if is_missing(cell):
        return None
    if isinstance(cell, str | int):
        text = str(cell).strip()
        if text.startswith('["'):
            cell = orjson.loads(text)
        else:
            if text[0] + text[-1] in ("[]", "{}"):
                text = re.sub(r"""(^|,)\s*['"]|['"](?=,|$)""", r"\1", text[1:-1])
            separator = next((mark for mark in "|;," if mark in text), "|")
            names = (name.strip() for name in text.split(separator))
            cell = [name for name in names if name and name.lower() != _NO_GENRES]
    return list(_checked(_GENRES, cell))


def read_flag(cell: Any, _delimiter: str | None) -> bool | None:
    if is_missing(cell):
        return None
    flag = {**_FLAGS, "1": True, "0": False}.get(str(cell).strip().lower())
    if flag is None:
        raise ValueError("must be true or false")
    return flag


def read_attribute(cell: Any, delimiter: str | None) -> Any:
    """None if missing. In delimited text 31 is a number, but 01234 keeps its zero."""
    if (delimiter or not isinstance(cell, str)) and is_missing(cell):
        return None
    if delimiter:
        text = cell.strip()
        if number := _PLAIN_NUMBER.fullmatch(text):
            if not number[2]:
                return int(text)
            if "." in text or len(number[2]) != 4 or delimiter == ";":
                return read_number(text, delimiter)
        if _THOUSANDS.fullmatch(text):
            return read_number(text, delimiter)
        return {"true": True, "false": False}.get(text.lower(), text)
    if isinstance(cell, Decimal):
        return float(cell)
    return str(cell) if isinstance(cell, date | time | UUID) else cell


def read_attribute_set(cell: Any, _delimiter: str | None) -> dict[str, Any]:
    """All of a user's attributes in one cell, as an export writes them."""
    if is_missing(cell):
        return {}
    return check_attributes(orjson.loads(cell) if isinstance(cell, str) else cell)


def check_attributes(attributes: Any) -> dict[str, Any]:
    return dict(_checked(_ATTRIBUTES, attributes))
