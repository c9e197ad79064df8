"""Turn blocks of cells into rows that are ready to store, setting the bad lines aside."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any, NamedTuple

from palate.contract.admin import ImportOptions, Kind
from palate.errors import InvalidInput
from palate.scale import Scale
from palate.store.new_ids import RULE, proxies_misread
from palate_app.importing import cells
from palate_app.importing.block import Block
from palate_app.importing.columns import FIELDS, locate, parse_mapping
from palate_app.importing.dates import Dates, plain_seconds

_Reader = Callable[[Any, str | None], Any]


class Rules(NamedTuple):
    """What the store asks of rows."""

    scale: Scale | None
    refuses_id: Callable[[str, str], bool] = lambda _field, _name: False


class Records:
    """Each row has its kind's FIELDS. An item's None leaves that field as it is."""

    def __init__(self, kind: Kind, options: ImportOptions, rules: Rules) -> None:
        self._kind, self._type = kind, options.type
        self._mapping = parse_mapping(options.columns)
        self._scale, self._refuses_id = rules
        self._layout: tuple[Any, dict[str, int]] = (None, {})
        self.dates = Dates(options.date_order)
        self._readers: dict[str, _Reader] = {
            "user": partial(self._read_id, "user"),
            "item": partial(self._read_id, "item"),
            "rating": self._read_rating,
            "timestamp": self._read_timestamp,
            "type": cells.read_type,
            "value": cells.read_value,
            "title": cells.read_title,
            "genres": cells.read_genres,
            "hidden": cells.read_flag,
            "description": cells.read_description,
            "added_at": self._read_timestamp,
            "attributes": cells.read_attribute_set,
        }
        # Ids and ratings repeat, so most cells cost one look-up.
        self._remembered = {
            field: lru_cache(2**17, typed=True)(self._readers[field])
            for field in FIELDS[kind]
            if kind in ("ratings", "events")
        }

    def convert(self, block: Block) -> tuple[list[tuple[Any, ...]], list[tuple[int, str]]]:
        """The good rows, and (line, reason) for each bad one."""
        if not block.lines:
            return [], block.unreadable
        if self._layout[0] != (shape := (block.names, len(block.columns))):
            self._layout = shape, locate(*shape, self._kind, self._mapping)
        faults: dict[int, str] = {}
        values = {
            field: self._column(field, block.columns[index], block.delimiter, faults)
            for field, index in self._layout[1].items()
            if not (field == "type" and self._type and self._kind == "events")
        }
        if self._kind == "events" and "type" not in values:
            if not self._type and len(values) < len(block.columns):
                raise InvalidInput(
                    "found no column for the type. Name it with --columns type=COLUMN, or give "
                    "all the events one type with --type NAME."
                )
            values["type"] = [self._type or "view"] * len(block.lines)
        if self._kind in ("users", "items"):
            values = self._with_attributes_joined(values, faults)
        absent = [None] * len(block.lines)
        rows = list(zip(*(values.get(field, absent) for field in FIELDS[self._kind]), strict=True))
        if faults:
            rows = [row for index, row in enumerate(rows) if index not in faults]
        bad = [(block.lines[index], reason) for index, reason in faults.items()]
        return rows, sorted(block.unreadable + bad)

    def _column(
        self, field: str, column: Sequence[Any], delimiter: str | None, faults: dict[int, str]
    ) -> list[Any]:
        read = self._readers[field] if field in FIELDS[self._kind] else cells.read_attribute
        try:
            if field == "timestamp" and (seconds := plain_seconds(column)):
                return seconds
            return list(map(self._remembered.get(field, read), column, repeat(delimiter)))
        except (ValueError, TypeError):
            return _one_by_one(field, column, lambda cell: read(cell, delimiter), faults)

    def _with_attributes_joined(
        self, values: dict[str, list[Any]], faults: dict[int, str]
    ) -> dict[str, list[Any]]:
        own = {name: values.pop(name) for name in FIELDS[self._kind][:-1] if name in values}
        ids = own[FIELDS[self._kind][0]]
        joined = [dict(given or {}) for given in values.pop("attributes", [None] * len(ids))]
        for name, column in values.items():
            for attributes, value in zip(joined, column, strict=True):
                if value is not None:
                    attributes[name] = value
        checked = _one_by_one("attributes", joined, cells.check_attributes, faults)
        return {**own, "attributes": checked}

    def _read_id(self, field: str, cell: Any, delimiter: str | None) -> str:
        name = cells.read_id(cell, delimiter)
        if proxies_misread(name) and self._refuses_id(field, name):
            raise ValueError(RULE)
        return name

    def _read_rating(self, cell: Any, delimiter: str | None) -> float:
        rating = cells.read_number(cell, delimiter)
        if self._scale and not self._scale.low <= rating <= self._scale.high:
            raise ValueError(f"is outside the scale {self._scale}")
        return rating

    def _read_timestamp(self, cell: Any, _delimiter: str | None) -> float | None:
        return None if cells.is_missing(cell) or cell == "NA" else self.dates.read(cell)


def _one_by_one(
    field: str, column: Sequence[Any], read: Callable[[Any], Any], faults: dict[int, str]
) -> list[Any]:
    values = []
    for index, cell in enumerate(column):
        try:
            values.append(read(cell))
        except ValueError as error:
            values.append(None)
            shown = "" if cell is None or cell == "" else f" {repr(cell)[:40]}"
            faults.setdefault(index, f"{field}{shown}: {error}")
    return values
