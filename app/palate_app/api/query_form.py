"""Every route with ids in its path has a twin that takes them in its query, which no proxy alters.

`/user/ratings?id=a&item=b` is read as `/users/a/ratings/b`, before anything else sees it.
"""

import re
from typing import Any

from starlette.types import Scope

from palate.errors import invalid_field

_WITH_IDS = re.compile(r"(/user|/item)s/\{id\}(/\w+)?(/\{item\})?")
_PLURAL = {"user": "/users", "item": "/items"}


def to_path_form(scope: Scope) -> None:
    first, slash, rest = scope["path"][1:].partition("/")
    if first not in _PLURAL:
        return
    pairs = [pair.partition("=") for pair in scope["query_string"].decode("latin-1").split("&")]
    names = ["id", "item"] if (scope["method"], rest) == ("DELETE", "ratings") else ["id"]
    user_or_item, *item = (_segment(pairs, name) for name in names)
    scope["path"] = "/".join([_PLURAL[first], user_or_item + slash + rest, *item])
    others = ("".join(pair) for pair in pairs if pair[0] not in names)
    scope["query_string"] = "&".join(others).encode("latin-1")


def _segment(pairs: list[tuple[str, str, str]], wanted: str) -> str:
    given = [value for name, _, value in pairs if name == wanted]
    if len(given) != 1 or not given[0]:
        raise invalid_field(wanted, "give it once in the query")
    return given[0].replace("+", "%20").replace("/", "%2F")


def describe_twins(paths: dict[str, dict[str, Any]]) -> None:
    """Add them to an OpenAPI document."""
    for path, operations in list(paths.items()):
        if found := _WITH_IDS.fullmatch(path):
            for method, operation in operations.items():
                paths.setdefault(found[1] + (found[2] or ""), {})[method] = operation | {
                    "operationId": f"{operation['operationId']}_by_query",
                    "parameters": [each | {"in": "query"} for each in operation["parameters"]],
                }
