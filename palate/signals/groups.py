"""Which groups a user's attributes put them in."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from palate.artefacts.part import Part, Stored


def as_number(value: Any) -> float | None:
    try:
        number = None if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        return None
    return number if number is not None and math.isfinite(number) else None


def label(value: Any, edges: Sequence[float] | None) -> str | None:
    """A bracket if there are edges, or else the value as text: 25, 25.0 and "25" are one."""
    if isinstance(value, list):
        value = ", ".join(sorted(map(str.casefold, value)))
    if edges is not None:
        number = as_number(value)
        return None if number is None else f"bracket {bisect_right(edges, number)}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else str(value).strip().casefold() or None


@dataclass(frozen=True)
class Grouping:
    """One attribute, or several crossed. A user is in at most one of its groups."""

    names: list[str]
    edges: list[list[float] | None]
    groups: list[list[str]]

    @cached_property
    def _positions(self) -> dict[tuple[str | None, ...], int]:
        return {tuple(group): position for position, group in enumerate(self.groups)}

    def labels(self, attributes: Mapping[str, Any]) -> tuple[str | None, ...]:
        return tuple(
            label(attributes.get(name), edges)
            for name, edges in zip(self.names, self.edges, strict=True)
        )

    def position(self, attributes: Mapping[str, Any]) -> int | None:
        return self._positions.get(self.labels(attributes))


def group_rows(groupings: Sequence[Grouping], attributes: Mapping[str, Any]) -> list[int]:
    """The user's groups, numbered through all the groupings in turn."""
    rows, first = [], 0
    for grouping in groupings:
        if (position := grouping.position(attributes)) is not None:
            rows.append(first + position)
        first += len(grouping.groups)
    return rows


@dataclass(frozen=True)
class Groups(Part):
    """The groupings that number the rows of every signal's `group_effects`."""

    groupings: list[Grouping]

    def stored(self) -> Stored:
        return super().stored() | {"groupings": [asdict(each) for each in self.groupings]}

    @classmethod
    def load(cls, stored: Stored) -> Self:
        return cls([Grouping(**each) for each in stored["groupings"]])
