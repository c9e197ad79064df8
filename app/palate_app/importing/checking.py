"""The first half of an import: read and check everything, holding the good rows on disk."""

import marshal
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from palate.contract.admin import BadLine, ImportedFile, ImportOptions
from palate.errors import InvalidInput, TooLarge
from palate.progress import Progress
from palate.scale import Scale
from palate_app.importing.dates import Dates
from palate_app.importing.records import Records, Rules
from palate_app.importing.sources import Part

BAD_LINES_NAMED = 100
_VALUES_NOTED = 12
_USUAL_RANGES = [(1, 5), (0.5, 5), (0, 5), (0, 10), (1, 10), (0.5, 10), (1, 7), (0, 1), (-1, 1)]
_USUAL_RANGES += [(0, 100), (1, 100), (-10, 10)]


@dataclass
class Checked:
    counts: ImportedFile
    spool: IO[bytes]
    bad_lines: list[BadLine] = field(default_factory=list)
    values: set[float] = field(default_factory=set)
    """The lowest and highest rating, and a few others."""

    def blocks(self) -> Iterator[list[Any]]:
        self.spool.seek(0)
        while size := int.from_bytes(self.spool.read(8)):
            yield marshal.loads(self.spool.read(size))


def check(part: Part, rules: Rules, spool: IO[bytes], progress: Progress) -> Checked:
    try:
        checked, dates = _check(part, part.options, rules, spool, progress)
        if dates.ambiguous and dates.orders_seen == {"month-first"}:
            options = part.options.model_copy(update={"date_order": "month-first"})
            checked, _ = _check(part, options, rules, spool, progress)
        elif dates.ambiguous and dates.orders_seen != {"day-first"}:
            raise InvalidInput(
                f"the date {dates.ambiguous!r} could be day or month first. "
                "Pass --date-order day-first or --date-order month-first."
            )
        if dates.are_day_numbers:
            raise InvalidInput(
                "its timestamps look like a spreadsheet's day numbers, such as 45322. "
                "Format that column as dates and save it again."
            )
        if not checked.counts.rows:
            raise InvalidInput(f"it holds no {part.kind}.")
    except (InvalidInput, TooLarge) as error:
        raise type(error)(f"{part.name}: {error} Nothing was stored.") from None
    return checked


def _check(
    part: Part, options: ImportOptions, rules: Rules, spool: IO[bytes], progress: Progress
) -> tuple[Checked, Dates]:
    spool.seek(0)
    spool.truncate()
    checked = Checked(ImportedFile(name=part.name, kind=part.kind), spool)
    records = Records(part.kind, options, rules)
    for block in part.read(progress):
        rows, bad = records.convert(block)
        checked.counts.rows += len(rows) + len(bad)
        checked.counts.skipped += len(bad)
        for line, message in bad[: BAD_LINES_NAMED - len(checked.bad_lines)]:
            checked.bad_lines.append(BadLine(file=part.name, line=line, message=message))
        if rows:
            packed = marshal.dumps(rows)
            spool.writelines([len(packed).to_bytes(8), packed])
            if part.kind == "ratings" and rules.scale is None:
                ordered = sorted(checked.values | {row[2] for row in rows})
                checked.values = {*ordered[:_VALUES_NOTED], ordered[-1]}
    return checked, records.dates


def usual_scale(values: set[float]) -> Scale:
    """The scale that these ratings plainly use, or an error that shows them."""
    low, high = min(values), max(values)
    if high == 5 and low >= 1:
        half_stars = any(value % 1 for value in values) and all(
            2 * value % 1 == 0 for value in values
        )
        return Scale(0.5 if half_stars else 1, 5)
    if (low, high) in _USUAL_RANGES:
        return Scale(low, high)
    shown = [f"{value:g}" for value in sorted(values)]
    if len(shown) > _VALUES_NOTED:
        shown.insert(-1, "…")
    raise InvalidInput(
        f"The ratings run from {low:g} to {high:g} (found {', '.join(shown)}), which is not a "
        "usual scale. Give the scale with --scale MIN:MAX. Nothing was stored."
    )
