"""The one shape that every rating model is stored in.

A user's vector x is solved for when it is needed, and an item's latent score is

    s = offset + factors[item] · x

The last column of `factors` is 1, so the last element of x is the user's bias. For most models the
rating is `centre + unit · s`. For `bayes`, s is cut into rating levels, and the prediction is the
expected level.
"""

from dataclasses import dataclass

import numpy as np

from palate.artefacts.part import Part, Stored
from palate.kernels.compile import Doubles, Floats, Records

MOST_LEVELS = 64
RATED_ITEM = np.dtype(
    [
        ("offset", "f4"),
        ("precision", "f4"),  # Of the noise in this item's ratings.
        ("variance", "f4"),  # Of its score, from what is not known about the item.
        ("count", "f4"),  # Of trusted ratings.
    ]
)


def _without_later_fields(stored: Stored) -> Stored:
    return stored | {"calibration": np.empty((0, 2)), "established": 2, "drift": np.empty(0)}


@dataclass(frozen=True)
class RatingModel(Part):
    UPGRADES = (_without_later_fields,)
    PER_ITEM = ("factors", "items")

    factors: Floats
    items: Records
    """A RATED_ITEM for each row."""

    prior_mean: Floats
    prior_precision: Floats
    """Two of each: given the user's context, and for a user whose context is unknown. Below
    `short_profile` ratings, which few users in training had, the first fades into the second."""
    short_profile: float
    item_covariance: Floats
    """Of an item's factors, for each unit of its `variance`."""
    prior_variances: Floats
    """The prior's variance along each direction that items vary in, which ratings wear down."""
    context: Floats
    """Classes × items × width: what rating an item in each class adds to the prior mean."""
    class_edges: Doubles
    group_effects: Floats

    levels: Doubles
    """The rating values seen in training, or the means of their bins if not `discrete`."""
    discrete: bool
    cuts: Floats
    """The latent scores that part the levels. Empty unless the model is ordinal."""
    centre: float
    unit: float
    noise: float
    """The variance of a latent rating when `precision` is 1."""
    calibration: Doubles
    """For each edge between levels, the predicted rating that is as likely to turn out above it as
    below, and the spread around that. Empty if the model is ordinal or had nothing held out."""
    drift: Doubles
    """A weight for each of `Drift.terms`. Empty unless it is `bayes`, with dated ratings."""
    established: int
    """How many ratings a user needs for theirs to count in full: see `trust`."""

    genre_effects: Floats
    """Factors for items that training has not seen. The last column is the offset."""
    new_item: Records

    @property
    def is_blank(self) -> bool:
        """It was trained on events alone, and expects everything to be liked."""
        return not len(self.levels)
