"""An import: read everything, compare it with the store, and only then write."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from typing import Any

from palate.contract.admin import (
    BadLine,
    Bounds,
    ImportCounts,
    ImportedFile,
    ImportOptions,
    ImportReport,
    Kind,
)
from palate.errors import Conflict, InvalidInput, PalateError, TooLarge
from palate.progress import SILENT, Progress
from palate.scale import Scale
from palate.store import Database
from palate.store.imports import log
from palate.store.imports.applying import apply_plan
from palate.store.imports.planning import Plan
from palate_app.importing.activity import UNRATED, ActivityTable
from palate_app.importing.dates import Dates
from palate_app.importing.described import DescribedTable
from palate_app.importing.reading import BAD_LINES_NAMED, Table
from palate_app.importing.scales import scale_in_force, usual_scale
from palate_app.importing.sources import Part, open_source

_LARGE_SHARE, _FEW = 0.2, 10


class Refused(InvalidInput):
    def __init__(self, message: str, details: Sequence[Any], columns: list[str]) -> None:
        super().__init__(message, details)
        self.columns = columns


class Interrupted(PalateError):
    def __init__(self, number: int, cause: PalateError) -> None:
        cure = f"Some rows may have been stored: import it again, or undo import {number}."
        super().__init__(f"{cause} {cure}", cause.details)
        self.status = cause.status


def import_source(
    db: Database,
    source: AbstractContextManager[list[Part]],
    options: ImportOptions,
    progress: Progress = SILENT,
    confirm: Callable[[str], bool] = lambda _question: False,
) -> ImportReport:
    with ExitStack() as stack:
        # Taken before the source is read, so that a mirror removes nothing that came after it.
        with db.snapshot(patient=True) as connection:
            plan = stack.enter_context(closing(Plan(db, connection, options.mirror)))
            parts, has_ratings = stack.enter_context(source), bool(plan.count("ratings", 1))
            scale, tables = scale_in_force(plan.state, has_ratings, options.scale), []
            for part in parts:
                step = progress.part(0, 0.3 * (part is parts[-1]), f"Checking {part.name}")
                tables.append(
                    stack.enter_context(closing(read_table(part, scale, plan.is_stored, step)))
                )
            bad_lines = [line for table in tables for line in table.bad_lines][:BAD_LINES_NAMED]
            bad = sum(table.bad for table in tables)
            if bad and (
                not options.skip_bad or all(t.report.skipped == t.report.rows for t in tables)
            ):
                raise _refusal(bad_lines, bad, tables[-1].columns.labels)
            if scale is None and (ratings := sum((t.ratings for t in tables), Counter[float]())):
                try:
                    scale = usual_scale(ratings, has_ratings, options)
                except InvalidInput as error:
                    raise Refused(str(error), (), tables[-1].columns.labels) from None
            step = progress.part(0.3, 0.4, "Comparing")
            files = [file for table in tables for file in _compare(plan, table, options, step)]
            question = _warn_of_losses(plan, files[-1], bad)
        if question and not (options.yes or options.dry_run or confirm(question)):
            raise Conflict(f"{question} Nothing was changed. If that is right, pass --yes.")
        number, scale = (
            None,
            None if plan.state.scale_is_set and scale == plan.state.scale else scale,
        )
        if not options.dry_run:
            log.expire_imports(db)
            name = ", ".join(f"{part.kind} from {part.name}" for part in parts)
            marks = [(part.kind, part.digest()) for part in parts]
            number = log.begin(db, name, hashlib.sha256(str(marks).encode()).hexdigest(), files)
            try:
                apply_plan(db, plan, number, scale, progress.part(0.4, 1, "Storing"))
            except PalateError as error:
                raise Interrupted(number, error) from error
    return ImportReport(
        **{name: sum(getattr(each, name) for each in files) for name in ImportCounts.model_fields},
        id=number,
        files=files,
        bad_lines=bad_lines,
        scale_set=Bounds(min=scale.low, max=scale.high) if scale else None,
    )


def read_table(
    part: Part,
    scale: Scale | None = None,
    is_stored: Callable[[Kind, str], bool] = lambda _kind, _name: False,
    progress: Progress = SILENT,
) -> Table:
    dates = Dates(part.options.date_order)
    reader = DescribedTable if part.kind in ("users", "items") else ActivityTable
    columns: list[str] = []
    try:
        while True:
            with ExitStack() as stack:
                table = stack.enter_context(closing(reader(part, dates, scale, is_stored)))
                columns = table.columns.labels
                table.read(part.read(table.columns.knows, progress))
                if not (table.report.rows or part.may_be_empty):
                    raise InvalidInput(f"it holds no {part.kind}.")
                if dates.are_settled():
                    stack.pop_all()
                    return table
    except TooLarge as error:
        raise TooLarge(f"{part.name}: {error} Nothing was stored.") from None
    except InvalidInput as error:
        raise Refused(f"{part.name}: {error} Nothing was stored.", (), columns) from None


def _compare(
    plan: Plan, table: Table, options: ImportOptions, step: Progress
) -> Iterator[ImportedFile]:
    own = table.report
    if own.kind not in table.staged:
        plan.add_described(own, table.users if own.kind == "users" else table.items, step)
        own.stored = own.rows - own.skipped
        yield own
        return
    reports, one_type = [own], options.type
    if own.kind == "ratings" and (table.staged["events"].count or options.unrated is not None):
        reports.append(
            ImportedFile(name=own.name, kind="events", rows=table.staged["events"].count)
        )
        own.rows -= reports[1].rows
        one_type = None if options.type and "type" in own.columns else options.type or UNRATED
    for report in reports:
        ids, is_events = (table.users, table.items, table.types), report.kind == "events"
        plan.add_activity(
            report, table.staged[report.kind], ids, one_type if is_events else None, step
        )
        report.ignored = report.superseded + report.unchanged * is_events
        report.stored = report.rows - report.skipped - report.ignored
        yield report


def _warn_of_losses(plan: Plan, report: ImportedFile, bad_lines: int) -> str | None:
    """The question to ask, if a mirror would remove a large share, or what may only be unread."""
    totals = {kind: (count, plan.count(kind)) for kind, count in plan.losses.items()}
    if not totals:
        return None
    listed = " and ".join(
        f"{count:,} of {total:,} {kind}" for kind, (count, total) in totals.items()
    )
    report.notes.append(f"The mirror removes {listed}.")
    if bad_lines:
        return f"This would remove {listed}, perhaps only because their lines are bad."
    is_large = any(
        n > max(_LARGE_SHARE * total, min(_FEW, total / 2)) for n, total in totals.values()
    )
    return f"This would remove {listed}." if is_large else None


def read_ratings(source: str, scale: Scale) -> list[dict[str, Any]]:
    """A source's ratings, checked as for an import but not stored."""
    with (
        open_source(source, ImportOptions()) as parts,
        closing(read_table(parts[-1], scale)) as table,
    ):
        if table.bad_lines:
            raise InvalidInput(_named(table.bad_lines))
        return [
            {"user": user, "item": item, "rating": rating}
            for rows in table.staged["ratings"].groups()
            for user, item, rating in zip(
                table.users.names(rows["user"].tolist()),
                table.items.names(rows["item"].tolist()),
                rows["value"].tolist(),
                strict=True,
            )
        ]


def _named(bad_lines: list[BadLine]) -> str:
    return "; ".join(f"{bad.file} line {bad.line}: {bad.message}" for bad in bad_lines[:10])


def _refusal(bad_lines: list[BadLine], count: int, columns: list[str]) -> Refused:
    return Refused(
        f"{count:,} bad line{'s' * (count > 1)}, so nothing was stored. {_named(bad_lines)}. "
        "Correct the file, or keep the other lines with --skip-bad.",
        [bad.model_dump() for bad in bad_lines],
        columns,
    )
