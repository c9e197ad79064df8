"""Which column holds which field."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from palate.contract.admin import ImportOptions, Kind
from palate.errors import InvalidInput
from palate_app.importing.table import Block, is_number, text_of

FIELDS: dict[Kind, tuple[str, ...]] = {
    "ratings": ("user", "item", "rating", "timestamp"),
    "events": ("user", "item", "type", "timestamp", "value"),
    "users": ("user", "attributes"),
    "items": ("item", "title", "genres", "hidden", "description", "added_at", "attributes"),
}
_HELPERS = {"ratings": ("type", "time"), "events": ("time", "quantity", "price")}
_REQUIRED = {"ratings": 3, "events": 2, "users": 1, "items": 1}
_USER = "(user|customer|member|reviewer|account|visitor|client|rater)"
_ITEM = (
    "(item|movie|film|product|book|place|restaurant|business|article|song|track|game|video|recipe"
    "|anime|show|course|content)"
)
_DONE = "(review|rating|rated|event|order|invoice|purchase|creation|created|submitted|posted|unix)"
# For each field, patterns in falling order of trust. Two matches of one rank are ambiguous.
_NAMES = {
    "user": ["userid", f"{_USER}id", f"uid|{_USER}", "username", "session(id)?", f"{_USER}?email"],
    "item": [
        "itemid",
        f"{_ITEM}id",
        "iid|isbn|asin|sku|stockcode",
        _ITEM,
        "parentasin|t?const|handle",
    ],
    "rating": [
        "rating",
        f"ratings|score|stars?|rate|overall|grade|(user|star|overall|review|your|my|{_ITEM})(rating|score)",
        "vote",
        "value",
    ],
    "timestamp": [
        "timestamp",
        "rated(at|on)|rating(date|time|timestamp)|daterated|datetime|ts",
        "updated(at)?|unix(review)?time|epoch|timestampms",
        "created(at)?|date|(review|event|invoice|order)date|eventtime",
        f"{_DONE}+(date|time|datetime|timestamp|at)(utc|ms)?|(date|timestamp)(utc|{_DONE})",
        "time",
    ],
    "time": [f"{_DONE}?time(ofday)?"],
    "type": [
        "event(type|name)?|(feedback|interaction|action)type",
        "type|action|behaviou?r(type)?",
    ],
    "value": ["(event)?value", "amount|revenue"],
    "quantity": ["quantity|qty"],
    "price": ["(unit)?price"],
    "title": ["title", f"name|{_ITEM}(title|name)"],
    "genres": [
        "genres?",
        "categor(y|ies)|cuisines?",
        "tags|classtokenseq",
        ".*(genre|category|categories|cuisine)s?",
    ],
    "hidden": ["hidden"],
    "description": [f"{_ITEM}?description", "overview|summary|bodyhtml"],
    "added_at": ["addedat|dateadded", "created(at)?"],
    "attributes": ["attributes"],
}


class Layout(NamedTuple):
    labels: list[str]
    """For each column, its name or else its position."""
    fields: dict[str, int]
    attributes: dict[str, int]


class Columns:
    def __init__(self, kind: Kind, options: ImportOptions) -> None:
        self._kind, self._options = kind, options
        pairs = (
            [pair.partition("=") for pair in options.columns.split(",")] if options.columns else []
        )
        if not all(field.strip() and equals for field, equals, _ in pairs):
            raise InvalidInput(
                "write --columns as FIELD=COLUMN,… such as user=customer_no,rating=3."
            )
        self.mapping = {field.strip(): column.strip() for field, _, column in pairs}
        self.labels: list[str] = []
        self._known = (*FIELDS[kind], *_HELPERS.get(kind, ()))
        if options.user or (options.type and kind == "events"):
            given = {"user": options.user, "type": options.type and kind == "events"}
            self._known = tuple(field for field in self._known if not given.get(field))
        self._required = [f for f in FIELDS[kind][: _REQUIRED[kind]] if f in self._known]
        if kind in _HELPERS and (unknown := self.mapping.keys() - {*FIELDS[kind], *self._known}):
            raise InvalidInput(
                f"{kind} have no field {min(unknown)!r}, only {', '.join(self._known)}."
            )

    def knows(self, cells: Sequence[str]) -> int:
        """One word such as "member" may well be data, unlike two, or "member_id"."""
        named = [field for field in self._required if not self.mapping.get(field, "").isdecimal()]
        found = [self._matches(field, cells) for field in named]
        if not (named and all(found)):
            return 0
        return 1 + (
            len(named) > 1 or named[0] in self.mapping or "id" in _plain(cells[found[0][0]])
        )

    def locate(self, block: Block, before: Layout | None) -> Layout:
        """`before` is from this file's earlier blocks, when JSON objects bring new names."""
        names, width = block.names, len(block.columns)
        labels = [text_of(names[n] if names else "") or f"column{n + 1}" for n in range(width)]
        self.labels[:] = labels
        found = dict(before.fields) if before else {}
        for field in dict.fromkeys([*self.mapping, *self._known]):
            given = self.mapping.get(field)
            if field in found or given == "":
                continue
            matches = [
                n for n in self._matches(field, names or ()) if given or n not in found.values()
            ]
            if given and not matches:
                if not (given.isdecimal() and 0 < int(given) <= width):
                    raise refusal(f"there is no column {given!r}.", labels)
                matches = [int(given) - 1]
            if len(matches) == 1:
                found[field] = matches[0]
            elif matches and (given or field in FIELDS[self._kind][:4]):
                cure = f"Choose with --columns {field}=COLUMN."
                raise refusal(f"several columns could be the {field}. {cure}", labels)
        self._refuse_matrix(block, found)
        if names is None:
            self._fill_by_position(found, labels)
        if missing := [field for field in self._required if field not in found]:
            cure = "--columns " + ",".join(f"{field}=COLUMN" for field in missing)
            cure += ", or give the one user with --user ID" * (
                "user" in missing and self._kind in _HELPERS
            )
            raise refusal(
                f"found no column for {' or '.join(missing)}. Name it with {cure}. "
                f"Pass --no-header if the first row is data, or --kind if these are not "
                f"{self._kind}.",
                labels,
            )
        fields = {field: n for field, n in found.items() if field in self._known}
        if self._kind in _HELPERS:
            return Layout(labels, fields, {})
        if "title" not in fields and "description" in fields.keys() - self.mapping.keys():
            fields["title"] = fields.pop("description")
        return self._with_attributes(block, Layout(labels, fields, found))

    def _with_attributes(self, block: Block, layout: Layout) -> Layout:
        labels, fields, found = layout
        own, other = ("user", "item") if self._kind == "users" else ("item", "user")
        ids, names = block.columns[fields[own]], block.names or ()
        repeats = len(set(map(str, ids))) < len(ids)
        is_log = any(n != fields[own] for n in self._matches(other, names, strictly=True))
        is_told = bool(fields.keys() & {"title", "genres"})
        is_rated = bool(self._matches(other, names) and self._matches("rating", names))
        is_numbers = (
            not names and len(labels) > 2 and all(is_number(c[0]) for c in block.columns[2:])
        )
        is_numbers &= repeats or is_number(block.columns[min(1, len(labels) - 1)][0])
        if own not in self.mapping and (
            is_rated or is_numbers or (is_log and repeats and not is_told)
        ):
            raise refusal(
                f"it looks like ratings or events, not {self._kind}. Check --kind, or if it is "
                f"right, name the id with --columns {own}=COLUMN.",
                labels,
            )
        attributes = {name: n for name, n in found.items() if name not in self._known}
        dropped = {_plain(name) for name, column in self.mapping.items() if not column}
        for n, label in enumerate(labels):
            is_index = n == 0 and names and _plain(names[0].strip()) in ("", "unnamed0")
            if not (n in found.values() or _plain(label) in dropped or is_index):
                name = re.sub(":(token|token_seq|float)$", "", label)
                attributes[f"column{n + 1}" if name in attributes else name] = n
        if is_log and repeats and own == "item":
            # A line of a log tells of its own sale and customer. Only the price is the item's.
            for field in ("user", "quantity"):
                fields.update(zip([field], self._matches(field, names), strict=False))
            kept = [*self._matches("price", names), *found.values()]
            attributes = {name: n for name, n in attributes.items() if n in kept}
        return Layout(labels, fields, attributes)

    def _fill_by_position(self, found: dict[str, int], labels: list[str]) -> None:
        order = [f for f in FIELDS[self._kind] if f in self._known and f not in self.mapping]
        order = order[: {"users": 1, "items": 4}.get(self._kind, 5)]
        order = [field for field in order if field not in ("attributes", "description", "added_at")]
        free = [n for n in range(len(labels)) if n not in found.values()]
        if self._kind == "users" or len(free) <= len(order):
            found |= zip(order, free, strict=False)
        elif not all(field in found for field in self._required):
            raise refusal(
                f"it has {len(labels)} columns and no header. Say which is which, such as "
                f"--columns {','.join(f'{name}={n}' for n, name in enumerate(order[:3], 1))}.",
                labels,
            )

    def _refuse_matrix(self, block: Block, found: Mapping[str, int]) -> None:
        if self._kind != "ratings" or found.keys() & {"item", "rating"} or len(block.columns) < 4:
            return
        cells = [text_of(cell) for column in block.columns[1:] for cell in column]
        is_no_id = any(
            not re.fullmatch(r"\d+(\.0*)?(e\+\d+)?|\d\.\d+e\+\d+", text_of(c))
            for c in block.columns[1]
        )
        is_small = all(re.fullmatch(r"(-?\d{1,2}([.,]\d+)?)?", cell) for cell in cells)
        if is_small and (is_no_id or len(block.columns) > 5):
            raise InvalidInput(
                "it is a matrix, with a user a row and an item a column. Reshape it to a row for "
                "each rating: user, item, rating."
            )

    def _matches(self, field: str, names: Sequence[str], strictly: bool = False) -> list[int]:
        plain, ranks = (
            [_plain(name) for name in names],
            _NAMES.get(field, [])[: 3 if strictly else None],
        )
        if field in self.mapping:
            ranks = [re.escape(_plain(self.mapping[field]))]
        elif self._kind not in _HELPERS and field == FIELDS[self._kind][0]:
            ranks = [*ranks[:2], "id", *ranks[2:]]
        for rank in ranks:
            pattern = re.compile(f"({rank})(token|tokenseq|float)?")
            if matches := [n for n, name in enumerate(plain) if pattern.fullmatch(name)]:
                return matches
        return []


def refusal(message: str, labels: list[str]) -> InvalidInput:
    shown = ", ".join(repr(label[:40]) for label in labels[:30])
    return InvalidInput(f"{message} Its columns: {shown}.")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name
