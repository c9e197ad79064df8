"""Which column holds which field."""

import re
from collections.abc import Mapping, Sequence

from palate.contract.admin import Kind
from palate.errors import InvalidInput

FIELDS: dict[Kind, tuple[str, ...]] = {
    "ratings": ("user", "item", "rating", "timestamp"),
    "events": ("user", "item", "type", "timestamp", "value"),
    "users": ("user", "attributes"),
    "items": ("item", "title", "genres", "hidden", "description", "added_at", "attributes"),
}
REQUIRED: dict[Kind, tuple[str, ...]] = {
    "ratings": ("user", "item", "rating"),
    "events": ("user", "item"),
    "users": ("user",),
    "items": ("item",),
}
_USERS = ["user", "customer", "member", "reviewer", "account", "visitor", "client", "rater"]
_ITEMS = [
    *("item", "movie", "film", "product", "book", "place", "restaurant", "business", "article"),
    *("song", "track", "game", "video", "recipe", "anime", "show", "course", "content"),
]
# For each field, names in falling order of trust. Two matches of one rank are ambiguous.
_NAMES = {
    "user": [
        ["userid"],
        [f"{name}id" for name in _USERS],
        ["uid", *_USERS],
        ["username"],
        ["sessionid", "session"],
    ],
    "item": [
        ["itemid"],
        [f"{name}id" for name in _ITEMS],
        ["iid", "isbn", "asin", "sku", "stockcode"],
        _ITEMS,
    ],
    "rating": [
        ["rating"],
        ["ratings", "score", "stars", "star", "rate", "overall", "grade", "vote"]
        + [f"{name}rating" for name in ("user", "star", "overall", *_ITEMS)],
        ["value"],
    ],
    "timestamp": [
        ["timestamp"],
        ["ratedat", "ratedon", "ratingdate", "ratingtime", "ratingtimestamp", "datetime", "ts"],
        ["updatedat", "updated", "unixtime", "unixreviewtime", "epoch", "timestampms"],
        [
            "createdat",
            "created",
            "date",
            "reviewdate",
            "eventtime",
            "eventdate",
            "invoicedate",
            "orderdate",
        ],
        ["time"],
    ],
    "type": [["eventtype", "event", "eventname"], ["type", "action", "behavior", "behaviour"]],
    "value": [["value", "eventvalue"], ["amount", "revenue"]],
    "title": [["title"], ["name", *(name + end for name in _ITEMS for end in ("title", "name"))]],
    "genres": [["genres", "genre"], ["categories", "category", "cuisines", "cuisine"], ["tags"]],
    "hidden": [["hidden"]],
    "description": [["description"]],
    "added_at": [["addedat"]],
    "attributes": [["attributes"]],
}


def parse_mapping(text: str | None) -> dict[str, str]:
    """Read "user=customer_no,rating=3"."""
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if not all(field.strip() and column.strip() for field, _, column in pairs):
        raise InvalidInput("Write --columns as FIELD=COLUMN,… such as user=customer_no,rating=3.")
    return {field.strip(): column.strip() for field, _, column in pairs}


def is_header(cells: Sequence[str], kind: Kind, mapping: Mapping[str, str]) -> bool:
    """Whether these cells name every required field that has not been given by position."""
    named = [field for field in REQUIRED[kind] if not mapping.get(field, "").isdecimal()]
    plain = [_plain(cell) for cell in cells]
    return bool(named) and all(_matches(field, plain, kind, mapping) for field in named)


def locate(
    names: Sequence[str] | None, width: int, kind: Kind, mapping: Mapping[str, str]
) -> dict[str, int]:
    """Each field's column. For users, every other column is a field too: an attribute."""
    if kind not in ("users", "items") and (unknown := mapping.keys() - set(FIELDS[kind])):
        raise InvalidInput(
            f"{kind} have no field {min(unknown)!r}, only {', '.join(FIELDS[kind])}."
        )
    plain = [_plain(name) for name in names or ()]
    shown = ", ".join(repr(name[:40]) for name in names[:20]) if names else f"{width}, unnamed"
    found: dict[str, int] = {}
    for field in dict.fromkeys([*mapping, *FIELDS[kind]]):
        matches = _matches(field, plain, kind, mapping)
        if field not in mapping:
            matches = [index for index in matches if index not in found.values()]
        elif not matches and mapping[field].isdecimal() and 0 < int(mapping[field]) <= width:
            matches = [int(mapping[field]) - 1]
        elif not matches:
            raise InvalidInput(f"there is no column {mapping[field]!r}. Its columns: {shown}.")
        if len(matches) > 1:
            raise InvalidInput(
                f"several columns could be the {field}. Choose with --columns {field}=COLUMN. "
                f"Its columns: {shown}."
            )
        if matches:
            found[field] = matches[0]
    if names is None and not mapping:
        found = _by_position(width, kind)

    missing = [field for field in REQUIRED[kind] if field not in found]
    if kind == "items" and "title" not in found and "description" in found.keys() - mapping.keys():
        found["title"] = found.pop("description")
    if missing:
        cure = ",".join(f"{field}=COLUMN" for field in missing)
        raise InvalidInput(
            f"found no column for {' or '.join(missing)}. Name it with --columns {cure}, pass "
            f"--no-header if the first row is data, or --kind if these are not {kind}. "
            f"Its columns: {shown}."
        )
    if kind in ("users", "items"):
        for index in sorted(set(range(width)) - set(found.values())):
            name = names[index].strip() if names else ""
            found[name if name and name not in found else f"column{index + 1}"] = index
    return found


def _by_position(width: int, kind: Kind) -> dict[str, int]:
    fields = REQUIRED[kind] if kind == "users" else FIELDS[kind][: 5 if kind == "events" else 4]
    if kind != "users" and width > len(fields):
        raise InvalidInput(
            f"it has {width} columns and no header. Say which is which by position, such as "
            f"--columns {fields[0]}=1,{fields[1]}=2,{fields[2]}=3."
        )
    return dict(zip(fields, range(width), strict=False))


def _matches(field: str, plain: list[str], kind: Kind, mapping: Mapping[str, str]) -> list[int]:
    ranks = [[_plain(mapping[field])]] if field in mapping else _NAMES[field]
    if field not in mapping and kind in ("users", "items") and field == FIELDS[kind][0]:
        ranks = [*ranks[:2], ["id"], *ranks[2:]]
    for rank in ranks:
        if matches := [index for index, name in enumerate(plain) if name in rank]:
            return matches
    if field == "genres" and field not in mapping:  # Such as product_category or main_genre.
        return [index for index, name in enumerate(plain) if name.endswith((*ranks[0], *ranks[1]))]
    return []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
