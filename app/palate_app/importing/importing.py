"""Import: check the whole input, then merge it in short transactions."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from palate.contract.admin import BadLine, Bounds, ImportCounts, ImportOptions, ImportReport
from palate.errors import Conflict, InvalidInput
from palate.progress import SILENT, Progress
from palate.scale import Scale
from palate.store import Database, imports
from palate.store.database import Write
from palate.store.events import merge_events, require_few_types
from palate.store.items import merge_items
from palate.store.new_ids import refuses_id
from palate.store.ratings import RatingRow, has_ratings, merge_ratings
from palate.store.state import StoreReplaced, get_state, read_types, set_scale
from palate.store.users import merge_users
from palate_app.importing.checking import BAD_LINES_NAMED, Checked, check, usual_scale
from palate_app.importing.columns import FIELDS
from palate_app.importing.records import Rules
from palate_app.importing.sources import Part, open_source

_ROWS_PER_TRANSACTION = {"ratings": 50_000, "events": 50_000, "users": 4_000, "items": 4_000}
_PAUSE_FOR_OTHER_WRITERS = 0.01


def import_parts(
    db: Database, parts: list[Part], options: ImportOptions, progress: Progress = SILENT
) -> ImportReport:
    if options.type and options.kind != "events":
        raise InvalidInput("A type goes with --kind events.")
    state = get_state(db)
    scale = _scale_in_force(db, state.scale if state.scale_is_set else None, options.scale)
    with ExitStack() as stack:
        checked = [
            check(
                part,
                Rules(scale, partial(refuses_id, db)),
                stack.enter_context(tempfile.TemporaryFile()),
                progress.part(0, 0.3 if part is parts[-1] else 0, f"Checking {part.name}"),
            )
            for part in parts
        ]
        bad_lines = [line for each in checked for line in each.bad_lines][:BAD_LINES_NAMED]
        counts = [each.counts for each in checked]
        skipped = sum(each.skipped for each in counts)
        if skipped and (not options.skip_bad or skipped == sum(each.rows for each in counts)):
            raise _refusal(bad_lines, skipped)
        if scale is None and (values := set().union(*(each.values for each in checked))):
            scale = usual_scale(values)
        new_scale = None if state.scale_is_set and scale == state.scale else scale
        if options.kind == "events":
            with db.read() as connection:
                stored_types = read_types(connection).values()
            require_few_types(
                stored_types, {row[2] for rows in checked[-1].blocks() for row in rows}
            )
        db.require_storable(block for each in checked for block in each.blocks())
        _merge(db, state.instance, checked, new_scale, progress.part(0.3, 1, "Storing"))
    return ImportReport(
        **{name: sum(getattr(each, name) for each in counts) for name in ImportCounts.model_fields},
        files=counts,
        bad_lines=bad_lines,
        scale_set=Bounds(min=new_scale.low, max=new_scale.high) if new_scale else None,
    )


def read_ratings(source: str, scale: Scale) -> list[RatingRow]:
    """A source's ratings, checked as for an import but not stored."""
    with open_source(source, ImportOptions()) as parts, tempfile.TemporaryFile() as spool:
        checked = check(parts[-1], Rules(scale), spool, SILENT)
        if checked.bad_lines:
            raise InvalidInput(_named(checked.bad_lines))
        return [row for block in checked.blocks() for row in block]


def _named(bad_lines: list[BadLine]) -> str:
    return "; ".join(f"{bad.file} line {bad.line}: {bad.message}" for bad in bad_lines[:10])


def _refusal(bad_lines: list[BadLine], count: int) -> InvalidInput:
    return InvalidInput(
        f"{count:,} bad line{'s' * (count > 1)}, so nothing was stored. {_named(bad_lines)}. "
        "Correct the file, or keep the other lines with --skip-bad.",
        [bad.model_dump() for bad in bad_lines],
    )


def _scale_in_force(db: Database, stored: Scale | None, asked: str | None) -> Scale | None:
    if asked is None:
        return stored
    scale = Scale.parse(asked)
    if stored and (stored.low, stored.high) == (scale.low, scale.high):
        return stored
    if stored and has_ratings(db):
        raise Conflict(
            f"The stored ratings are on the scale {stored}, not {scale}. Convert the file, or "
            "first change the scale with `palate settings --scale MIN:MAX`."
        )
    return scale


def _merge(
    db: Database, instance: str, checked: list[Checked], scale: Scale | None, progress: Progress
) -> None:
    name = ", ".join(f"{each.counts.kind} from {each.counts.name}" for each in checked)
    total = remaining = sum(each.counts.rows - each.counts.skipped for each in checked)
    first_revision = None
    for each in checked:
        for rows in _transactions(each):
            remaining -= len(rows)
            with db.write() as write:
                if write.instance != instance:
                    raise StoreReplaced
                if first_revision is None and scale:
                    set_scale(write, scale)
                elif write.scale and each.counts.kind == "ratings":
                    write.scale.check([row[2] for row in rows])  # It may have changed since.
                first_revision = first_revision or write.revision
                stored = _store(write, each.counts.kind, rows, first_revision)
                (imports.mark_unfinished if remaining else imports.mark_finished)(write, name)
            each.counts.stored += stored
            each.counts.ignored += len(rows) - stored
            progress(1 - remaining / total)
            if remaining:
                time.sleep(_PAUSE_FOR_OTHER_WRITERS)


def _transactions(checked: Checked) -> Iterator[list[Any]]:
    rows: list[Any] = []
    for block in checked.blocks():
        rows += block
        if len(rows) >= _ROWS_PER_TRANSACTION[checked.counts.kind]:
            yield rows
            rows = []
    if rows:
        yield rows


def _store(write: Write, kind: str, rows: list[Any], first_revision: int) -> int:
    if kind == "ratings":
        return sum(merge_ratings(write, rows))
    if kind == "events":
        without_lists: list[Any] = [(*row, None) for row in rows]
        return sum(merge_events(write, without_lists))
    if kind == "users":
        merge_users(write, rows)
    else:
        names = FIELDS["items"][1:]
        rows = [
            (item, {n: v for n, v in zip(names, own, strict=True) if v is not None})
            for item, *own in rows
        ]
        merge_items(write, rows, add_genres_since=first_revision)
    return len(rows)
