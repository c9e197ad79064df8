"""Counts of lists and of what came of them, and each version's accuracy in production."""

import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, text

from palate.contract.limits import REPORT_DAYS
from palate.contract.measuring import Accuracy, AccuracyReport, ListCounts, ListReport, ListRow
from palate.list_ids import ListIds, day_of, mark_of
from palate.store import tables
from palate.store.database import Database, Write

_KEPT_VERSIONS = 10_000
_LARGEST_VALUE = 1e100


def _add_to(connection: Connection, table: Table, rows: Mapping[Any, Sequence[Any]]) -> None:
    """Each row's key, and what to add to its other columns."""
    names, keys = table.columns.keys(), table.primary_key.columns.keys()
    sums = ", ".join(f"{n} = {table.name}.{n} + excluded.{n}" for n in names if n not in keys)
    query = (
        f"INSERT INTO {table.name} ({', '.join(names)}) VALUES (:{', :'.join(names)}) "
        f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {sums}"
    )
    if given := [dict(zip(names, (*key, *more), strict=True)) for key, more in rows.items()]:
        connection.execute(text(query), given)


def credit(write: Write, carried: Sequence[tuple[str, str, float | None]]) -> None:
    """Take (list id, type, value) in the transaction that stores them, so that none is lost."""
    if not carried:
        return
    ids, today = ListIds(write.run("SELECT list_key FROM palate_state")[0][0]), day_of(time.time())
    sums = defaultdict[Any, list[float]](lambda: [0, 0.0])
    for list_id, kind, value in carried:
        if origin := ids.read(list_id, today):
            own = sums[*origin, kind.casefold()]
            own[0] += 1
            own[1] += max(min(value or 0, _LARGEST_VALUE), -_LARGEST_VALUE)
    _add_to(write.connection, tables.outcomes, sums)


def add_lists(
    connection: Connection,
    counts: Mapping[tuple[int, str, int], Sequence[int]],
    shown: Mapping[tuple[int, str], int],
) -> None:
    """`shown` has a bit for each item's key."""
    _add_to(connection, tables.lists, counts)
    for (day, scenario), bits in shown.items():
        own = tables.shown.c.day == day, tables.shown.c.scenario == scenario
        before = _unpacked(connection.scalar(select(tables.shown.c.item_keys).where(*own)))
        if (both := bits | before) != before:
            packed = zlib.compress(both.to_bytes(both.bit_length() // 8 + 1, "little"), 1)
            connection.execute(delete(tables.shown).where(*own))
            connection.execute(
                insert(tables.shown).values(day=day, scenario=scenario, item_keys=packed)
            )
        if not before:  # Once a day.
            for table in (tables.lists, tables.shown, tables.outcomes):
                connection.execute(delete(table).where(table.c.day <= day - REPORT_DAYS))


def _unpacked(packed: bytes | None) -> int:
    return int.from_bytes(zlib.decompress(packed), "little") if packed else 0


def report_lists(db: Database, days: int) -> ListReport:
    def rows(table: Table) -> Iterable[Any]:
        recent = select(table).where(table.c.day > day_of(time.time()) - days)
        return connection.execute(recent.order_by(*table.primary_key))

    outcomes, covered, ever = defaultdict[Any, list[Any]](list), {}, 0
    with db.snapshot() as connection:
        items = (
            connection.scalar(
                select(func.count()).where(tables.items.c.id.is_not(None), ~tables.items.c.hidden)
            )
            or 1
        )
        lists = list(rows(tables.lists))
        for row in rows(tables.outcomes):
            outcomes[row[:3]].append(row)
        for day, scenario, packed in rows(tables.shown):
            covered[day, scenario] = (bits := _unpacked(packed)).bit_count()
            ever |= bits

    def summed(some: Sequence[Any], shown: int) -> dict[str, Any]:
        own = [each for r in some for each in outcomes[r.day, mark_of(r.scenario), r.version]]
        by_type, slots = Counter[str](), sum(row.slots for row in some) or 1
        for each in own:
            by_type[each.type] += each.events
        return {
            "lists": sum(row.lists for row in some),
            "outcomes": by_type,
            "value": sum(each.value for each in own),
            "coverage": min(shown / items, 1),
            "popular_share": sum(row.popular_slots for row in some) / slots,
            "new_share": sum(row.new_slots for row in some) / slots,
        }

    found = [
        ListRow(
            day=datetime.fromtimestamp(row.day * 86_400, UTC).date(),
            scenario=row.scenario or None,
            model_version=row.version,
            **summed([row], covered.get(row[:2], 0)),
        )
        for row in lists
    ]
    return ListReport(rows=found, total=ListCounts(**summed(lists, ever.bit_count())))


def put_accuracy(connection: Connection, figures: Accuracy) -> None:
    """A version that stays live is measured again, on all that has come since it was made."""
    version, number = tables.accuracy.c.version, figures.model_version
    connection.execute(
        delete(tables.accuracy).where((version == number) | (version < number - _KEPT_VERSIONS))
    )
    connection.execute(
        insert(tables.accuracy).values(version=number, figures=figures.model_dump(mode="json"))
    )


def read_accuracy(connection: Connection, most: int) -> AccuracyReport:
    latest = (
        select(tables.accuracy.c.figures).order_by(tables.accuracy.c.version.desc()).limit(most)
    )
    return AccuracyReport(rows=connection.scalars(latest).all()[::-1])


def report_accuracy(db: Database, most: int) -> AccuracyReport:
    with db.read() as connection:
        return read_accuracy(connection, most)
