"""Parse a JSON body, unless its shape would cost far more to check than any real request."""

import re
from typing import Any

from pydantic_core import from_json

from palate.contract.limits import BODY_VALUES, OBJECT_KEYS
from palate.errors import InvalidInput, TooLarge

# Outside text, every value but the first follows a comma or an opening bracket.
_TOO_MANY_VALUES = re.compile(
    rb'(?:(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]){%d}+' % BODY_VALUES, re.DOTALL
)
_CONTAINERS = dict, list


def parse_body(body: bytes, any_number_of_values: bool) -> Any:
    marks = sum(map(body.count, (b",", b"[", b"{")))
    if marks >= BODY_VALUES and not any_number_of_values and _TOO_MANY_VALUES.match(body):
        raise TooLarge(f"The body has more than {BODY_VALUES:,} values. Send it in parts.")
    try:
        parsed = from_json(body)
    except ValueError as error:
        raise InvalidInput(
            f"The body must be JSON in UTF-8, nested at most 200 deep: {error}."
        ) from None
    if marks > OBJECT_KEYS:
        _refuse_wide_objects([parsed])
    return parsed


def _refuse_wide_objects(values: list[Any]) -> None:
    """Validation describes every bad key, at a kilobyte or two each."""
    while containers := [value for value in values if type(value) in _CONTAINERS]:
        values = []
        for each in containers:
            if type(each) is dict and len(each) > OBJECT_KEYS:
                raise InvalidInput(f"An object in the body has more than {OBJECT_KEYS:,} keys.")
            values += each.values() if type(each) is dict else each
