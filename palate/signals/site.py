"""What training learned about how this site is used."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Doubles, Floats, Ints, Records

HABIT = np.dtype([("returns", "f4"), ("success", "f4")])
"""Of the users who touched an item, the share who came back to it, and who liked it or reached a
goal with it."""


@dataclass(frozen=True)
class Site(Part):
    type_weights: Floats
    """How much an event says about its user, by the key of its type."""
    people_return: bool
    established: int
    """A user with so many items is established, and sees the trends among such users."""
    habits: Records
    """A HABIT for each row, and a last one for any other."""

    @classmethod
    def blank(cls) -> Self:
        return cls(np.ones(0, np.float32), False, 2, np.zeros(1, HABIT))


@dataclass(frozen=True)
class Debuts(Part):
    """For each row, the time of its first rating or event, or UNDATED, and its number of users."""

    times: Doubles
    users: Ints

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros(0), np.zeros(0, np.int32))


@dataclass(frozen=True)
class Survey(Part):
    """What to ask a new user about, best first."""

    rows: Ints

    @classmethod
    def blank(cls) -> Self:
        return cls(np.zeros(0, np.int32))
