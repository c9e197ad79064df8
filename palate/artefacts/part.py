"""One part of a model, which owns its arrays and values under its own name and format number."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

Stored = dict[str, Any]
"""A part's arrays and JSON values by name, and its `format`."""


@dataclass(frozen=True)
class Part:
    UPGRADES: ClassVar[tuple[Callable[[Stored], Stored], ...]] = ()
    """The first turns format 1 into 2, and so on. Add one whenever the fields change."""
    PER_ITEM: ClassVar[tuple[str, ...]] = ()
    """The tables that gain a row for each item that is added after training."""

    @classmethod
    def format(cls) -> int:
        return len(cls.UPGRADES) + 1

    def stored(self) -> Stored:
        return {"format": self.format(), **{f.name: getattr(self, f.name) for f in fields(self)}}

    @classmethod
    def load(cls, stored: Stored) -> Self:
        for upgrade in cls.UPGRADES[stored["format"] - 1 :]:
            stored = upgrade(stored)
        return cls(**{field.name: stored[field.name] for field in fields(cls)})


def with_room(table: np.ndarray, rows: int) -> np.ndarray:
    """The table, or if it has fewer rows than this, a copy with some to spare."""
    if rows <= len(table):
        return table
    more = np.zeros((rows + rows // 8 + 64 - len(table), *table.shape[1:]), table.dtype)
    return np.concatenate([table, more])
