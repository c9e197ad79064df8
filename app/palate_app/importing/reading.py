"""Read one table into staged rows, setting the bad lines aside."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise
from typing import Any

import numpy as np

from palate.contract.admin import BadLine, ImportedFile, Kind
from palate.scale import Scale
from palate.store.imports.staging import Ids, Rows
from palate.store.new_ids import RULE, misread_as
from palate_app.importing import values
from palate_app.importing.columns import Columns, Layout
from palate_app.importing.dates import Dates
from palate_app.importing.sources import Part
from palate_app.importing.table import Block, text_of
from palate_app.importing.values import Style

BAD_LINES_NAMED = 100
SAMPLE = 3
_REMEMBERED = 50_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum", re.IGNORECASE)


class _Meanings(dict[Any, Any]):
    """Cells repeat, so most cost one look-up."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self.read = read

    def __missing__(self, cell: Any) -> Any:
        if len(self) > _REMEMBERED:
            self.clear()
        self[cell] = meaning = self.read(cell)
        return meaning


class Table:
    """What all kinds share. A table's cells are read a column at a time."""

    def __init__(
        self, part: Part, dates: Dates, scale: Scale | None, is_stored: Callable[[Kind, str], bool]
    ) -> None:
        self._options, self._dates, self._scale, self._is_stored = (
            part.options,
            dates,
            scale,
            is_stored,
        )
        self.report = ImportedFile(name=part.name, kind=part.kind)
        self.columns = Columns(part.kind, part.options)
        self.users, self.items, self.types = Ids(), Ids(), Ids()
        self.staged: dict[Kind, Rows] = {"ratings": Rows(), "events": Rows()}
        self.bad_lines: list[BadLine] = []
        self.bad, self.ratings, self.left_out = 0, Counter[float](), Counter[str]()
        self._meanings: dict[tuple[str, Style], _Meanings] = {}
        self._faults: dict[int, str] = {}
        self._respelled: dict[Kind, str] = {}

    def close(self) -> None:
        for ids in (self.users, self.items, self.types):
            ids.close()
        for rows in self.staged.values():
            rows.close()

    def read(self, blocks: Iterator[Block]) -> None:
        layout: Layout | None = None
        names: Sequence[str] | None = None
        for block, following in pairwise(chain(blocks, [None])):
            assert block
            if block.lines:
                block = self._without_headers_and_total(block, following is None)
            self._faults = {}
            if block.lines:
                if layout is None or block.names != names:
                    grew = names and block.names and block.names[: len(names)] == names
                    layout, names = (
                        self.columns.locate(block, layout if grew else None),
                        block.names,
                    )
                    self._adopt(block, layout)
                self._take(block, layout)
            bad = sorted(
                block.unreadable + [(block.lines[n], why) for n, why in self._faults.items()]
            )
            self.report.rows += len(block.lines) + len(block.unreadable)
            self.report.skipped, self.bad = self.report.skipped + len(bad), self.bad + len(bad)
            named = bad[: BAD_LINES_NAMED - len(self.bad_lines)]
            self.bad_lines += [
                BadLine(file=self.report.name, line=n, message=why) for n, why in named
            ]
        self.report.notes += [
            f"{count:,} {what}." for what, count in self.left_out.items() if count
        ]
        self.report.notes += [
            f"Ids of {kind} {how}. Spell them so in requests."
            for kind, how in self._respelled.items()
        ]

    def _without_headers_and_total(self, block: Block, is_last: bool) -> Block:
        dropped, first = set(), block.columns[0]
        if block.names and block.names[0] in first:
            rows = enumerate(zip(*block.columns, strict=True))
            dropped = {n for n, cells in rows if list(map(text_of, cells)) == block.names}
        if is_last and len(block.lines) > 1 and _TOTAL.fullmatch(text_of(first[-1])):
            dropped.add(len(first) - 1)
            self.report.notes.append(f"Line {block.lines[-1]} is a total, and was passed over.")
        if not dropped:
            return block
        kept = [n not in dropped for n in range(len(first))]
        columns = [list(compress(column, kept)) for column in block.columns]
        return replace(block, columns=columns, lines=list(compress(block.lines, kept)))

    def _adopt(self, block: Block, layout: Layout) -> None:
        labels, fields, attributes = layout
        self.report.columns = {field: labels[n] for field, n in fields.items()}
        self.report.columns |= {f"attribute {name}": labels[n] for name, n in attributes.items()}
        self.report.available, used = labels, {*fields.values(), *attributes.values()}
        self.report.unused = [label for n, label in enumerate(labels) if n not in used]
        if block.first_line > 1 and not self.report.rows:
            self.report.notes.append(f"The table starts on line {block.first_line}.")

    def _column(
        self, block: Block, field: str, place: int, read: Callable[[Any, Style], Any]
    ) -> list[Any]:
        """None for a cell that is at fault."""
        cells, name = block.columns[place], block.names[place] if block.names else ""
        style = Style(
            bool(block.separator), block.separator == ";", block.is_exact, name.endswith("_seq")
        )
        meanings = self._meanings.setdefault(
            (field, style), _Meanings(lambda cell: read(cell, style))
        )
        # True is no rating, though as a key it equals 1. Nor is a list a key.
        is_plain = block.separator or not set(map(type, cells)) & {bool, list, dict}
        look_up, found = meanings.__getitem__ if is_plain else meanings.read, list[Any]()
        remaining = iter(cells)
        while len(found) < len(cells):
            try:
                found.extend(map(look_up, remaining))
            except ValueError as error:
                shown = f" {repr(cells[len(found)])[:40]}" * bool(text_of(cells[len(found)]))
                self._faults.setdefault(len(found), f"{field}{shown}: {error}")
                found.append(None)
        return found

    def _numbers(
        self, block: Block, layout: Layout, field: str, read: Any = values.read_number
    ) -> np.ndarray:
        """NaN where there is none."""
        if field not in layout.fields:
            return np.full(len(block.lines), np.nan)
        return np.array(self._column(block, field, layout.fields[field], read), float)

    def _code(self, kind: Kind, cell: Any, style: Style) -> int:
        name, ids = values.read_id(cell, style), self.users if kind == "users" else self.items
        if isinstance(cell, str) and cell != name:
            self._respelled.setdefault(kind, f"such as {cell!r} are stored as {name!r}")
        # Catalogues have their stray slashes, which do harm only beside the id that they resemble.
        is_risky = (twin := misread_as(name)) and not self._is_stored(kind, name)
        if twin and is_risky and (kind == "users" or twin in ids or self._is_stored(kind, twin)):
            raise ValueError(RULE)
        return ids[name]

    def _time(self, cell: Any, style: Style, may_be_future: bool = False) -> float | None:
        is_missing = values.is_missing(cell, style) or cell == "NA"
        return None if is_missing else self._dates.read(cell, may_be_future)

    def _is_no_sale(self, block: Block, layout: Layout, outcome: str) -> np.ndarray:
        """For invoice lines, which are those with a quantity."""
        is_return, is_anonymous = np.zeros((2, len(block.lines)), bool)
        if "quantity" in layout.fields and "type" not in layout.fields:
            if "user" in layout.fields:
                place = layout.fields["user"]
                is_anonymous[:] = self._column(block, "customer", place, values.is_missing)
            is_return = (self._numbers(block, layout, "quantity") <= 0) & ~is_anonymous
            self.left_out[f"lines without a customer {outcome}"] += int(is_anonymous.sum())
            self.left_out[f"returns, with a quantity below 1, {outcome}"] += int(is_return.sum())
        return np.asarray(is_return | is_anonymous)

    def _take(self, block: Block, layout: Layout) -> None:
        raise NotImplementedError
