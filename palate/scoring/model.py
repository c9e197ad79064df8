"""The one shape that every model is served in. It holds the item side only.

A user's vector x is solved for when it is needed, and an item's latent score is

    s = offset + taste[item] · x

The last column of `taste` is 1, so the last element of x is the user's bias. For most models the
rating is `centre + unit · s`. For `bayes`, s is cut into rating levels, and the prediction is the
expected level.
"""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from palate.artefacts import Artefact
from palate.kernels.compile import Doubles, Floats, Ints
from palate.scoring.groups import Grouping

# The columns of `traits`.
OFFSET = 0
PRECISION = 1
"""Of the noise in this item's ratings."""
VARIANCE = 2
"""Of its score, from what is not known about the item."""
COUNT = 3
POPULARITY = 4
PICK_NORM = 5
LATER_POPULARITY = 6
"""The greatest popularity in this row and the rated rows after it."""
PICK_WEIGHT = 7

ITEM_TABLES = ("taste", "traits", "picks")


@dataclass(frozen=True)
class Model:
    """Rated items come first, in falling order of their pick vector's length."""

    item_keys: Ints
    taste: Floats
    traits: Floats
    picks: Floats
    """The model of who rates what: P(pick) grows with picks[item] · Σ picks[rated items]."""

    prior_mean: Floats
    prior_precision: Floats
    """Two of each: given the user's context, and for a user whose context is unknown. Below
    `short_profile` ratings, which few users in training had, the first fades into the second."""
    blur: Floats
    """How uncertain item vectors are, for each unit of their VARIANCE."""
    spread: Floats
    """The prior's variance along each direction that items vary in, which ratings wear down."""
    context: Floats
    """Classes × items × width: what rating an item in each class adds to the prior mean."""
    class_edges: Doubles
    group_taste: Floats
    group_picks: Floats

    levels: Doubles
    """The rating values seen in training, or the means of their bins if there are many."""
    cuts: Floats
    """The latent scores that part the levels. Empty unless the model is ordinal."""

    genre_taste: Floats
    """For items that training has not seen: a row a genre, then one that all items share.
    The last column is the offset."""
    genre_picks: Floats
    new_item_traits: Floats

    groupings: list[Grouping]
    genres: list[str]
    centre: float
    unit: float
    noise: float
    """The variance of a latent rating when PRECISION is 1."""
    discrete: bool
    short_profile: float
    rated_items: int
    users: int

    def to_artefact(self, description: dict[str, Any]) -> Artefact:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        scoring = {name: value for name, value in values.items() if name not in arrays}
        scoring["groupings"] = [asdict(grouping) for grouping in self.groupings]
        return Artefact({**description, "scoring": scoring}, arrays)

    @classmethod
    def from_artefact(cls, artefact: Artefact) -> "Model":
        values = {**artefact.manifest["scoring"], **artefact.arrays}
        values["groupings"] = [Grouping(**each) for each in values["groupings"]]
        return cls(**values)

    def is_finite(self) -> bool:
        numbers: list[Any] = [
            *self.to_artefact({}).arrays.values(),
            self.centre,
            self.unit,
            self.noise,
        ]
        return all(np.isfinite(each).all() for each in numbers)
