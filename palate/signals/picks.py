"""The pick signal: how likely a user is to choose an item at all, from who rated what.

P(pick) ∝ vectors[item] · Σ share × weight × vectors[rated item]  +  a prior on popularity
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from palate.artefacts.part import Part, with_room
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Longs, Records, brief_kernel, f32
from palate.kernels.linear import add_row
from palate.scale import Scale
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
DISLIKE_PICK = 0.8
"""A dislike says less than a like about what else someone would pick."""
_POPULARITY_PRIOR = 0.1
_FEW_RATINGS = 5.0
_FEW_LIKES = 2.0


@dataclass(frozen=True)
class PickModel(Part):
    PER_ITEM = ("vectors", "items")

    vectors: Floats
    items: Records
    """A PICKED_ITEM for each row."""
    group_effects: Floats
    genre_effects: Floats
    new_item: Records
    users: int


class UserPicks(NamedTuple):
    vector: Floats
    norm: float
    popularity_weight: float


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
    def __init__(self, model: PickModel, known: Items, scale: Scale) -> None:
        self.model, self._known = model, known
        self.vectors, self.items = model.vectors, model.items
        self.set_scale(scale)

    def set_scale(self, scale: Scale) -> None:
        self._dislikes = float(scale.low), float(scale.threshold)

    def read(self, history: History) -> UserPicks:
        return self._add_up(history)[0]

    def contributions(self, history: History, places: Longs, rows: Ints) -> Floats:
        """Items × these places in the history: P(pick) is a sum with a term for each rating."""
        shares = self._add_up(history)[1][places]
        return (self.vectors[rows] @ self.vectors[history.rows[places]].T) * shares

    @property
    def per_item(self) -> tuple[Floats, Records]:
        return self.vectors, self.items

    def make_room(self, rows: int) -> None:
        self.items, self.vectors = with_room(self.items, rows), with_room(self.vectors, rows)

    def from_genres(self, genres: Sequence[Sequence[str]]) -> tuple[Floats, Records]:
        return estimate_from_genres(self.model, self._known, genres)

    def add_ratings(self, vectors: Floats, unrated: Records, counts: Doubles) -> None:
        """Grow estimates of unrated items to the size that so many ratings usually give."""
        growth = usual_norm(counts) / usual_norm(np.zeros(1))
        unrated["popularity"] += np.minimum(counts / self.model.users, 1)
        unrated["norm"] *= growth
        # The vector is only a guess from genres, so it should not sway its raters more as it grows.
        unrated["weight"] /= growth
        vectors *= growth[:, None]

    def _add_up(self, history: History) -> tuple[UserPicks, Floats]:
        vector = np.zeros(self.vectors.shape[1], np.float32)
        shares = np.empty(len(history.rows), np.float32)
        tables = self.vectors, self.items, self.model.group_effects
        sizes = _add_picks(*history, *self._dislikes, *tables, vector, shares)
        return UserPicks(vector, *sizes), shares


@brief_kernel
def _add_picks(
    rows: Ints,
    ratings: Doubles,
    liked: Flags,
    groups: Ints,
    lowest: float,
    threshold: float,
    vectors: Floats,
    items: Records,
    group_effects: Floats,
    picked: Floats,
    shares: Floats,
) -> tuple[float, float]:
    """Among many likes a dislike still shows what someone watches. Alone, it means "not this"."""
    # Popularity and groups stand in for picks until the user's own ratings take over.
    popularity_weight = f32(_POPULARITY_PRIOR * _FEW_RATINGS / (_FEW_RATINGS + len(rows)))
    for group in groups:
        add_row(picked, popularity_weight, group_effects, group)
    warning = 2 * DISLIKE_PICK * _FEW_LIKES / (_FEW_LIKES + liked.sum())
    for j in range(len(rows)):
        depth = (threshold - ratings[j]) / (threshold - lowest) if threshold > lowest else 1.0
        shares[j] = (1.0 if liked[j] else DISLIKE_PICK - warning * depth) * items[rows[j]].weight
        add_row(picked, shares[j], vectors, rows[j])
    squares = f32(0)
    for value in picked:
        squares += value * value
    return math.sqrt(squares), popularity_weight
