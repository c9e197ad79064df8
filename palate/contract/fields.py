"""The rules for ids, ratings, timestamps and metadata, wherever they come in."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    WithJsonSchema,
    WrapValidator,
)
from pydantic_core import core_schema

from . import limits

_CONTROL = r"\x00-\x1f\x7f-\x9f"
# No control characters, and neither "." nor "..".
ID_PATTERN = rf"^(?:[^.{_CONTROL}]|\.[^.{_CONTROL}]|\.\.[^{_CONTROL}])[^{_CONTROL}]*$"
ID_RULE = (
    f"an id is text or a whole number of 1 to {limits.ID_LENGTH} characters, "
    "without control characters, and not '.' or '..'"
)
# Epoch seconds reach this in the year 5138, and milliseconds passed it in 1973.
MILLISECONDS_FROM = 1e11
EARLIEST_TIMESTAMP = datetime(1900, 1, 1, tzinfo=UTC).timestamp()

_NO_NUL = r"^[^\x00]*$"
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE]\+?[0-9]+)?")
_LARGEST_WHOLE = 10 ** (limits.ID_LENGTH - 1)


def _one_of(rule: str, *choices: core_schema.CoreSchema) -> GetPydanticSchema:
    """A union that is checked without calling Python and fails with one plain message."""
    union = core_schema.union_schema(list(choices), mode="left_to_right")
    checked = core_schema.custom_error_schema(union, "invalid", custom_error_message=rule)
    return GetPydanticSchema(lambda _type, _handler: checked)


Id = Annotated[
    str,
    _one_of(
        ID_RULE,
        core_schema.str_schema(strict=True, pattern=ID_PATTERN, max_length=limits.ID_LENGTH),
        core_schema.no_info_after_validator_function(
            str, core_schema.int_schema(strict=True, gt=-_LARGEST_WHOLE, lt=_LARGEST_WHOLE)
        ),
    ),
    WithJsonSchema(
        {"type": ["string", "integer"], "minLength": 1, "maxLength": limits.ID_LENGTH},
        mode="validation",
    ),
    WithJsonSchema({"type": "string"}, mode="serialization"),
]

Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


def _from_text(text: str) -> datetime | float | None:
    """Eight digits are a date if they can be one: 20240131."""
    with suppress(ValueError):
        if not _NUMBER.fullmatch(text) or (len(text) == 8 and text.isdigit()):
            return datetime.fromisoformat(text)
    return float(text) if _NUMBER.fullmatch(text) else None


def any_seconds(value: Any) -> float:
    if isinstance(value, str):
        value = _from_text(value)
    if isinstance(value, datetime):
        value = (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    elif isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("give epoch seconds, epoch milliseconds or an ISO 8601 date")
    elif MILLISECONDS_FROM <= value < MILLISECONDS_FROM * 1000:
        value /= 1000
    if not EARLIEST_TIMESTAMP <= value < MILLISECONDS_FROM:
        raise ValueError("must lie after 1900, and not far in the future")
    return float(value)


def epoch_seconds(value: Any) -> float:
    """Read epoch seconds, epoch milliseconds or an ISO 8601 date, which is UTC unless it says."""
    if type(value) in (int, float) and 0 <= value <= time.time():  # As most of a batch are.
        return float(value)
    if (seconds := any_seconds(value)) > time.time() + limits.FUTURE_SECONDS:
        raise ValueError("must lie between 1900 and one day from now, not far in the future")
    return seconds


Timestamp = Annotated[float, PlainValidator(epoch_seconds, json_schema_input_type=float | str)]
AnyTime = Annotated[float, PlainValidator(any_seconds, json_schema_input_type=float | str)]


def _text(shortest: int, longest: int) -> GetPydanticSchema:
    return _one_of(
        f"give text of {shortest} to {longest:,} characters, without NUL",
        core_schema.str_schema(min_length=shortest, max_length=longest, pattern=_NO_NUL),
    )


Title = Annotated[str, _text(0, limits.TITLE_LENGTH)]
Description = Annotated[str, _text(0, limits.DESCRIPTION_LENGTH)]
Name = Annotated[str, _text(1, limits.ID_LENGTH)]
EventType = Annotated[
    str,
    _one_of(
        f"a type is a name of 1 to {limits.TYPE_LENGTH} characters on one line, such as view",
        core_schema.str_schema(
            strict=True,
            strip_whitespace=True,
            max_length=limits.TYPE_LENGTH,
            pattern=rf"^[^{_CONTROL}]+$",
        ),
    ),
    WithJsonSchema({"type": "string", "minLength": 1, "maxLength": limits.TYPE_LENGTH}),
]
Genres = Annotated[
    list[Name],
    Field(max_length=limits.GENRES_PER_ITEM),
    AfterValidator(lambda genres: list(dict.fromkeys(genres))),
]

_SHORT_TEXT = core_schema.str_schema(
    strict=True, pattern=_NO_NUL, max_length=limits.ATTRIBUTE_LENGTH
)
AttributeValue = Annotated[
    str | bool | int | float | list[str] | None,
    _one_of(
        f"an attribute is a finite number, true, false, null, text of up to "
        f"{limits.ATTRIBUTE_LENGTH:,} characters without NUL, or a list of up to "
        f"{limits.TEXTS_IN_A_LIST} such texts",
        _SHORT_TEXT,
        core_schema.bool_schema(strict=True),
        core_schema.int_schema(strict=True, gt=-(2**63), lt=2**63),
        core_schema.float_schema(strict=True, allow_inf_nan=False),
        core_schema.none_schema(),
        core_schema.list_schema(_SHORT_TEXT, max_length=limits.TEXTS_IN_A_LIST, fail_fast=True),
    ),
    WithJsonSchema(
        {"type": ["string", "number", "boolean", "null", "array"], "items": {"type": "string"}}
    ),
]
Attributes = Annotated[dict[Name, AttributeValue], Field(max_length=limits.ATTRIBUTES)]
ConditionText = Annotated[str, _text(0, limits.CONDITION_LENGTH)]
Share = Annotated[float, Field(ge=0, le=1)]


def _or_none(value: Any, check: Any) -> Any:
    with suppress(ValueError):
        return check(value)
    return None


ListId = Annotated[Name | None, WrapValidator(_or_none), WithJsonSchema({})]
"""Whatever is wrong with it must not cost the event that carries it."""
