"""The pick signal: how likely a user is to choose an item at all, from who chose what.

P(pick) ∝ vectors[item] · Σ share × weight × vectors[rated item]  +  a prior on popularity
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palate.artefacts.part import Part, Stored, with_room
from palate.kernels.compile import Doubles, Floats, Ints, Longs, Records, brief_kernel, f32
from palate.kernels.linear import add_row, dot
from palate.kernels.spread import READINGS
from palate.signals.history import History
from palate.signals.items import Items

PICKED_ITEM = np.dtype(
    [
        ("popularity", "f4"),
        ("norm", "f4"),
        ("later_popularity", "f4"),  # The greatest in this row and the rated rows after it.
        ("weight", "f4"),
    ]
)
_POPULARITY_PRIOR = 0.1
_FEW_RATINGS = 5.0
DAMPING = 0.3


def _without_fold_in(stored: Stored) -> Stored:
    return stored | {"fold_in": np.zeros(stored["vectors"].shape[1], np.float32)}


@dataclass(frozen=True)
class PickModel(Part):
    UPGRADES = (_without_fold_in,)
    PER_ITEM = ("vectors", "items")

    vectors: Floats
    items: Records
    """A PICKED_ITEM for each row."""
    group_effects: Floats
    genre_effects: Floats
    new_item: Records
    users: int
    fold_in: Floats
    """Times the damped vectors of the users who chose a new item, this gives the item's vector."""


class UserPicks(NamedTuple):
    vector: Floats
    norm: float
    popularity_weight: float
    readings: Floats
    """A vector for each reading of their latest contacts, and then `vector` itself."""


def user_damping(counts: np.ndarray) -> Floats:
    return np.asarray((counts + 5.0) ** (-2 * DAMPING), np.float32)


def usual_norm(counts: np.ndarray) -> Doubles:
    """About how the length of a pick vector grows with the item's number of ratings."""
    return np.asarray((counts + 0.5) ** 0.9, np.float64)


def estimate_from_genres(
    model: PickModel, known: Items, genres: Sequence[Sequence[str]]
) -> tuple[Floats, Records]:
    """Rows of `vectors` and `items` for items without ratings."""
    vectors = known.from_genres(model.genre_effects, genres)
    vectors *= usual_norm(np.zeros(1))
    items = np.repeat(model.new_item, len(genres))
    items["norm"] = np.linalg.norm(vectors, axis=1)
    return vectors, items


class PickSignal:
    def __init__(self, model: PickModel, known: Items) -> None:
        self.model, self._known = model, known
        self.vectors, self.items, self.rated_items = model.vectors, model.items, known.rated_items

    def read(self, history: History, groups: Ints) -> UserPicks:
        sums = np.zeros((1 + READINGS, self.vectors.shape[1]), np.float32)
        tables = self.vectors, self.items, self.model.group_effects
        norm, popularity_weight = _add_picks(*history[:4], groups, *tables, sums)
        return UserPicks(sums[READINGS], norm, popularity_weight, sums)

    def contributions(self, history: History, places: Longs, rows: Ints) -> Floats:
        """Items × these places in `touched`: P(pick) is a sum with a term for each."""
        own = history.touched[places]
        shares = own["share"] * self.items["weight"][own["row"]]
        return np.asarray((self.vectors[rows] @ self.vectors[own["row"]].T) * shares)

    def from_fans(self, fans: Sequence[History]) -> Floats:
        """The vector that training would give an item that just these users had chosen."""
        vector = np.zeros_like(self.model.fold_in)
        for fan, damping in zip(fans, user_damping(np.array([f.items for f in fans])), strict=True):
            known = fan.touched[fan.touched["row"] < self.rated_items]
            shares = known["share"] * self.items["weight"][known["row"]]
            vector += damping * (shares @ self.vectors[known["row"]])
        return vector * self.model.fold_in

    @property
    def per_item(self) -> tuple[Floats, Records]:
        return self.vectors, self.items

    def make_room(self, rows: int) -> None:
        self.items, self.vectors = with_room(self.items, rows), with_room(self.vectors, rows)

    def from_genres(self, genres: Sequence[Sequence[str]]) -> tuple[Floats, Records]:
        return estimate_from_genres(self.model, self._known, genres)

    def add_activity(
        self, vectors: Floats, new: Records, counts: Doubles, from_fans: Floats
    ) -> None:
        """Bring estimates from genres up to date with so many users, and what they are like."""
        growth = np.where(from_fans.any(axis=1), 1, usual_norm(counts) / usual_norm(np.zeros(1)))
        vectors *= growth[:, None]
        vectors += from_fans
        # The vector is only a guess, so it should not sway those users more as it grows.
        norms = np.linalg.norm(vectors, axis=1)
        new["weight"] *= np.minimum((new["norm"] + 1e-12) / (norms + 1e-12), 1)
        new["popularity"] += np.minimum(counts / self.model.users, 1)
        new["norm"] = norms


@brief_kernel
def _add_picks(
    touched: Records,
    latest: Ints,
    readings: Floats,
    count: int,
    groups: Ints,
    vectors: Floats,
    items: Records,
    group_effects: Floats,
    sums: Floats,
) -> tuple[float, float]:
    # Popularity and groups stand in for picks until the user's own take over.
    popularity_weight = f32(_POPULARITY_PRIOR * _FEW_RATINGS / (_FEW_RATINGS + count))
    picked = sums[READINGS]
    for group in groups:
        add_row(picked, popularity_weight, group_effects, group)
    for item in touched:
        add_row(picked, item.share * items[item.row].weight, vectors, item.row)
    for place, row in enumerate(latest):
        for reading in range(READINGS):
            weight = readings[place, reading]
            if weight != 0:
                add_row(sums[reading], weight * items[row].weight, vectors, row)
    return math.sqrt(dot(sums, READINGS, picked)), popularity_weight
