"""A table of users or of items. Its other columns are their attributes."""

from functools import partial
from typing import Any

from palate.contract import limits
from palate.errors import InvalidInput
from palate_app.importing import values
from palate_app.importing.columns import Layout
from palate_app.importing.reading import SAMPLE, Table
from palate_app.importing.table import Block


class DescribedTable(Table):
    def _take(self, block: Block, layout: Layout) -> None:
        kind, fields = self.report.kind, layout.fields
        readers: dict[str, Any] = {
            kind[:-1]: partial(self._code, kind),
            "title": partial(values.read_text, "Title"),
            "description": partial(values.read_text, "Description"),
            "genres": values.read_genres,
            "hidden": values.read_flag,
            "added_at": partial(self._time, may_be_future=True),
            "attributes": values.read_attribute_set,
        }
        is_weak = self._is_no_sale(block, layout, "only filled gaps").tolist()
        own = {
            f: self._column(block, f, fields[f], read) for f, read in readers.items() if f in fields
        }
        faults, codes = dict(self._faults), own.pop(kind[:-1])
        if len(layout.attributes) > limits.ATTRIBUTES and block.separator:
            raise InvalidInput(f"it has more than {limits.ATTRIBUTES} columns of attributes.")
        try:
            for name in layout.attributes:
                values.checked("Name", name)
        except ValueError as error:
            raise InvalidInput(
                f"the column {name[:40]!r} cannot name an attribute: {error}."
            ) from None
        others = {}
        for name, place in layout.attributes.items():
            others[name] = self._column(block, f"attribute {name}", place, values.read_attribute)
            if block.separator:
                unclear = (
                    v for v in others[name] if type(v) is str and values.ONE_MARK.fullmatch(v)
                )
                what = f"values of {name!r} could be decimals or thousands, and stay text"
                self.left_out[what] += sum(1 for _ in unclear)
            if kind == "items":  # An odd column is no reason to refuse a catalogue.
                self.left_out[f"values of {name!r} are too long, and were left out"] += len(
                    self._faults
                ) - len(faults)
                self._faults = dict(faults)
        self._faults = {
            n: why + f". Leave it out with --columns {why.split()[1]}=" * (n not in faults)
            for n, why in self._faults.items()
        }
        ids, rows = self.users if kind == "users" else self.items, list[Any]()
        for n, code in enumerate(codes):
            if n not in self._faults:
                given = {field: column[n] for field, column in own.items()}
                given["columns"] = {name: column[n] for name, column in others.items()}
                rows.append((code, not is_weak[n], given))
        ids.describe(rows)
        for code, _, given in rows[: SAMPLE - len(self.report.sample)]:
            shown = {kind[:-1]: ids.names([code])[0], **given, **given["columns"], "columns": None}
            self.report.sample.append(
                {name: value for name, value in shown.items() if value is not None}
            )
