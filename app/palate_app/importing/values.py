"""What a cell means, whatever the format. Each reader raises ValueError with the cure."""

import ast
import math
import re
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import orjson
from pydantic import TypeAdapter, ValidationError

from palate.contract import fields
from palate.contract.limits import ID_LENGTH
from palate.errors import InvalidInput

_MISSING = {
    "",
    "?",
    "NULL",
    "null",
    "Null",
    "\\N",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NaT",
    "<NA>",
}
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_PLAIN_NUMBER = re.compile(
    r"[$€£]?-?(0|[1-9]\d{0,14})([.,' \xa0\u202f]\d+)*([eE][-+]\d+)?( ?€)?", re.ASCII
)
# With decimals, which tell the two marks apart: 1,250.5 or 1.250,5 or 1 250,5.
_THOUSANDS = re.compile(
    r"-?[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(\1\d{3}){0,3}(?!\1)[.,]\d+", re.ASCII
)
_WHOLE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(([\xa0\u202f'])\d{3}(\2\d{3})*|(,)\d{3}(,\d{3})+)")
ONE_MARK = re.compile(r"-?[1-9]\d{0,2}([.,])\d{3}")
_FLOAT_ID = re.compile(r"(0|-?[1-9]\d*)[.,](0|00|0000+)|[1-9]([.,]\d+)?[eE]\+\d\d")
_FLAGS = dict.fromkeys(["true", "yes", "t", "1"], True) | dict.fromkeys(
    ["false", "no", "f", "0"], False
)


class Style(NamedTuple):
    is_text: bool = False
    """Every cell is, so 31 is a number."""
    has_decimal_commas: bool = False
    is_exact: bool = False
    is_spaced: bool = False
    """The column's name says that spaces part a list."""


@cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(getattr(fields, name))


def checked(kind: str, value: Any) -> Any:
    """By the rule that the API has for this kind of value."""
    try:
        return _adapter(kind).validator.validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(": ".join([*map(str, fault["loc"][:1]), fault["msg"]])) from None


def is_missing(cell: Any, style: Style) -> bool:
    if isinstance(cell, str):
        return not style.is_exact and cell.strip() in _MISSING
    return cell is None or cell != cell


def read_id(cell: Any, style: Style) -> str:
    if is_missing(cell, style):
        raise ValueError("is missing")
    if type(cell) is str and cell.isalnum() and len(cell) <= ID_LENGTH:
        return cell
    is_rounded = isinstance(cell, float) and abs(cell) >= 1e15
    if isinstance(cell, str) and not style.is_exact and _FLOAT_ID.fullmatch(cell := cell.strip()):
        cell = Decimal(cell.replace(",", "."))
        is_rounded = cell > 2**53 or int(cell.as_tuple().exponent) > 0
    if is_rounded:
        raise InvalidInput(
            f"a spreadsheet has rounded its ids, such as {cell}. Export them again as text."
        )
    if isinstance(cell, float | Decimal):
        cell = int(cell) if cell == int(cell) else str(cell)
    return str(checked("Id", str(cell) if isinstance(cell, UUID) else cell))


def read_number(cell: Any, style: Style) -> float | None:
    if is_missing(cell, style) or cell == "NA":
        return None
    if isinstance(cell, str):
        cell = cell.strip("$€£ \t\xa0").replace("\N{MINUS SIGN}", "-")
        if grouped := _THOUSANDS.fullmatch(cell):
            cell = cell.replace(grouped[1], "")
        elif whole := _WHOLE_THOUSANDS.fullmatch(cell):
            cell = cell.replace(whole[2] or ",", "")
        elif (mark := ONE_MARK.fullmatch(cell)) and (mark[1] == ",") != style.has_decimal_commas:
            raise ValueError(
                "could be a decimal or thousands; write it without marks or with fewer decimals"
            )
        cell = float(cell) if _DECIMAL.fullmatch(cell := cell.replace(",", ".")) else None
    if isinstance(cell, bool) or not isinstance(cell, int | float | Decimal):
        raise ValueError("is not a number")
    if not math.isfinite(cell):
        raise ValueError("is not a finite number")
    return float(cell) + 0.0


def read_type(cell: Any, style: Style) -> str | None:
    if is_missing(cell, style):
        return None
    if not style.is_exact and re.match(r"\d{6}|\d+[-/.]\d+[-/.]\d", str(cell).strip()):
        raise ValueError("looks like a time. Say which column is which with --columns")
    return str(checked("EventType", str(cell)))


def read_text(kind: str, cell: Any, style: Style) -> str | None:
    if isinstance(cell, list):
        cell = "\n".join(_texts(cell))
    if is_missing(cell, style):
        return None
    return str(checked(kind, cell if style.is_exact else str(cell).strip()))


def read_genres(cell: Any, style: Style) -> list[str] | None:
    """A list, one written out, or names split by the first of | ; , that occurs."""
    if is_missing(cell, style):
        return None
    if isinstance(cell, str | int):
        text = str(cell).strip()
        cell = _written_list(text)
        if cell is None:
            text = text[1:-1].replace('"', "") if text[0] + text[-1] in ("[]", "{}") else text
            mark = next((each for each in "|;," if each in text), "|")
            cell = text.split() if style.is_spaced else re.split(rf"(?<!\\)[{mark}]", text)
            cell = [name.replace(f"\\{mark}", mark) for name in cell]
    names = cell if style.is_exact else [name.strip() for name in _texts(cell)]
    return list(checked("Genres", [n for n in names if n and n.lower() != "(no genres listed)"]))


def _written_list(text: str) -> list[Any] | None:
    """As JSON or Python writes one."""
    if text.startswith("["):
        for parse in (orjson.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
                return list(parse(text))
    return None


def _texts(value: Any, depth: int = 5) -> list[str]:
    """Lists within lists are joined, and an object stands for its name."""
    if isinstance(value, dict) and "name" in value:
        value = value["name"]
    if isinstance(value, list | tuple) and depth:
        return [text for each in value for text in _texts(each, depth - 1)]
    if isinstance(value, dict | list):
        return [orjson.dumps(value, default=str).decode()]
    return [] if value is None else [str(value)]


def read_flag(cell: Any, style: Style) -> bool | None:
    if is_missing(cell, style):
        return None
    if (flag := _FLAGS.get(str(cell).strip().lower().removesuffix(".0"))) is None:
        raise ValueError("must be true or false")
    return flag


def read_attribute(cell: Any, style: Style) -> Any:
    """In text 31 is a number, but 01234 keeps its zero."""
    if is_missing(cell, style._replace(is_exact=not style.is_text and cell != "")):
        return None
    if style.is_text:
        text = cell.strip()
        cell = {"true": True, "false": False}.get(text.lower(), text)
        if style.is_spaced or text[:2] in ('["', "['", "[{"):
            cell = text.split() if style.is_spaced else _written_list(text) or text
        elif _PLAIN_NUMBER.fullmatch(text):
            with suppress(ValueError):
                cell = int(text) if text.lstrip("-").isdecimal() else read_number(text, style)
    if isinstance(cell, Decimal | date | time | UUID):
        cell = float(cell) if isinstance(cell, Decimal) else str(cell)
    return checked("AttributeValue", _texts(cell) if isinstance(cell, list | dict) else cell)


def read_attribute_set(cell: Any, style: Style) -> dict[str, Any] | None:
    """All of them in one cell, as an export writes them."""
    if is_missing(cell, style):
        return None
    given = orjson.loads(cell) if isinstance(cell, str) else cell
    if not isinstance(given, dict):
        raise ValueError("is no JSON object. Leave it out with --columns attributes=")
    own = {name: "" if v == "" else read_attribute(v, Style()) for name, v in given.items()}
    return dict(checked("Attributes", own))
