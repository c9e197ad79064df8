"""A table of ratings, of events, or of both."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from palate.activity import UNDATED
from palate.contract.admin import Kind
from palate.errors import InvalidInput
from palate.store.imports.staging import ROW
from palate_app.importing import values
from palate_app.importing.columns import Layout, refusal
from palate_app.importing.dates import plain_seconds, time_of_day
from palate_app.importing.reading import SAMPLE, Table
from palate_app.importing.table import Block, text_of
from palate_app.importing.values import Style

UNRATED = "unrated"


class ActivityTable(Table):
    def __init__(self, *given: Any) -> None:
        super().__init__(*given)
        self._type_names, self._could_be_mixed = set[str](), False

    def read(self, blocks: Iterator[Block]) -> None:
        super().read(blocks)
        if self._could_be_mixed and len(self._type_names) > 1 and not self._options.type:
            raise InvalidInput(
                f"it mixes the types {', '.join(sorted(self._type_names)[:10])}. Say which is the "
                "rating with --type NAME, and the rest become events. If all are ratings, pass "
                "--columns type=."
            )

    def _adopt(self, block: Block, layout: Layout) -> None:
        labels, fields, _ = layout
        if "time" in fields and not any(map(time_of_day, block.columns[fields["time"]][:100])):
            del fields["time"]
        if "quantity" not in fields:
            fields.pop("price", None)
        is_typed = self._options.type or fields.keys() & {"type", "quantity"}
        if self.report.kind == "events" and not is_typed and len(fields) < len(labels):
            raise refusal(
                "found no column for the type. Name it with --columns type=COLUMN, or give all "
                "the events one type with --type NAME.",
                labels,
            )
        if block.names is None and "timestamp" in fields.keys() - self.columns.mapping.keys():
            cells = set(map(text_of, block.columns[fields["timestamp"]])) - {"0", ""}
            if cells and all(re.fullmatch(r"\d(\.\d+)?|10(\.0)?", cell) for cell in cells):
                raise refusal(
                    f"it has no header, and {min(cells)} to {max(cells)} are not dates. Say which "
                    "column is which, such as --columns user=2,item=3,rating=4,timestamp=.",
                    labels,
                )
        super()._adopt(block, layout)

    def _take(self, block: Block, layout: Layout) -> None:
        options, fields, size = self._options, layout.fields, len(block.lines)
        is_left_out = self._is_no_sale(block, layout, "were left out")
        users = self._numbers(block, layout, "user", partial(self._code, "users"))
        if options.user:
            users[:] = self._code("users", options.user, Style(is_exact=True))
        items = self._numbers(block, layout, "item", partial(self._code, "items"))
        times = plain_seconds(block.columns[fields["timestamp"]]) if "timestamp" in fields else None
        if times is None:
            times = self._numbers(block, layout, "timestamp", self._time)
            clock = self._numbers(block, layout, "time", lambda cell, _: time_of_day(cell))
            times += np.where(times % 86_400 == 0, np.nan_to_num(clock), 0)
        types = np.full(
            size, options.type or ("purchase" if "quantity" in fields else "view"), object
        )
        if "type" in fields:
            types[:] = self._column(block, "type", fields["type"], values.read_type)
        if self.report.kind == "ratings":
            amounts = self._numbers(block, layout, "rating")
            is_rating = self._tell_ratings(layout, amounts, types)
        else:
            amounts, is_rating = self._numbers(block, layout, "value"), np.zeros(size, bool)
            if "price" in fields and "value" not in fields:
                sold = self._numbers(block, layout, "quantity") * self._numbers(
                    block, layout, "price"
                )
                amounts = sold.round(6)
        for n in np.flatnonzero(~is_rating)[~types[~is_rating].astype(bool)].tolist():
            self._faults.setdefault(n, "type: is missing")
        self._faults = {n: why for n, why in self._faults.items() if not is_left_out[n]}
        self.report.skipped += int(is_left_out.sum())
        is_left_out[list(self._faults)] = True
        for kind, wanted in zip(self.staged, (is_rating, ~is_rating), strict=True):
            if (kept := wanted & ~is_left_out).any():
                self._stage(kind, *(each[kept] for each in (users, items, types, times, amounts)))

    def _tell_ratings(self, layout: Layout, ratings: np.ndarray, types: np.ndarray) -> np.ndarray:
        """Which rows rate. The others' types and values are made those of events."""
        is_rating, wanted = np.ones(len(ratings), bool), self._options.type
        if "type" in layout.fields:
            folded = [name and name.casefold() for name in types]
            self._type_names.update(filter(None, folded[: 1_000 - len(self._type_names)]))
            names = (layout.labels[layout.fields[field]].casefold() for field in ("type", "rating"))
            self._could_be_mixed |= next(names) != "type" or next(names) == "value"
            self._could_be_mixed |= bool(np.isnan(ratings).any())
            if wanted:
                is_rating = np.equal(np.array(folded, object), wanted.casefold())
        elif wanted and self._options.unrated is None:
            raise InvalidInput("--type goes with --kind events, or with a column of types.")
        if self._options.unrated is not None:
            is_unrated = is_rating & (ratings == self._options.unrated)
            types[is_unrated] = UNRATED if "type" in layout.fields else wanted or UNRATED
            ratings[is_unrated], is_rating = np.nan, is_rating & ~is_unrated
        low, high = (self._scale.low, self._scale.high) if self._scale else (-np.inf, np.inf)
        for n in np.flatnonzero(is_rating & ~((low <= ratings) & (ratings <= high))).tolist():
            why = f" {ratings[n]:g}: is outside the scale {self._scale}"
            why += f". If it means 'not rated', pass --unrated {ratings[n]:g}" * (
                ratings[n] in (0, -1)
            )
            self._faults.setdefault(n, "rating" + (": is missing" if np.isnan(ratings[n]) else why))
        return is_rating

    def _stage(self, kind: Kind, *columns: np.ndarray) -> None:
        users, items, types, times, amounts = columns
        rows, report = np.zeros(len(users), ROW), self.report
        rows["user"], rows["item"], rows["value"] = (
            users,
            items,
            np.nan_to_num(amounts, nan=UNDATED),
        )
        rows["time"] = np.nan_to_num(
            times if kind == "ratings" else np.rint(times * 1e6), nan=UNDATED
        )
        if kind == "events":
            rows["kind"] = list(map(self.types.__getitem__, types))
        elif self._scale is None:
            self.ratings.update(
                dict(
                    zip(*(e.tolist() for e in np.unique(amounts, return_counts=True)), strict=True)
                )
            )
            for rating in sorted(self.ratings)[100:-1]:
                del self.ratings[rating]
        if not np.isnan(times).all():
            span = [
                _date(np.nanmin(times)),
                _date(np.nanmax(times)),
                report.first_date,
                report.last_date,
            ]
            report.first_date, report.last_date = min(filter(None, span)), max(filter(None, span))
        for n in range(min(SAMPLE - self.staged[kind].count, len(rows))):
            shown: dict[str, Any] = {"user": self.users.names([int(users[n])])[0]}
            shown |= {"item": self.items.names([int(items[n])])[0]} | (
                {"type": types[n]} if kind == "events" else {}
            )
            shown["rating" if kind == "ratings" else "value"] = (
                None if np.isnan(amounts[n]) else float(amounts[n])
            )
            report.sample.append(shown | {"timestamp": _date(times[n])})
        self.staged[kind].add(rows)


def _date(seconds: float) -> datetime | None:
    return None if np.isnan(seconds) else datetime.fromtimestamp(seconds, UTC)
