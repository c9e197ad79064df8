"""Estimates for items that had no ratings at training: from genres, then from ratings since."""

from collections.abc import Sequence

import numpy as np

from palate.kernels.compile import Doubles, Floats
from palate.scoring.model import COUNT, OFFSET, PICK_NORM, PICK_WEIGHT, POPULARITY, Model

_RATINGS_WORTH_THE_PRIOR = 5


def pick_size(counts: np.ndarray) -> Doubles:
    """About how the length of a pick vector grows with the item's number of ratings."""
    return np.asarray((counts + 0.5) ** 0.9, np.float64)


def from_genres(model: Model, genres: Sequence[Sequence[str]]) -> tuple[Floats, Floats, Floats]:
    """Rows of `taste`, `traits` and `picks` for items without ratings."""
    row_of = {genre: row for row, genre in enumerate(model.genres)}
    taste = np.tile(model.genre_taste[-1], (len(genres), 1))
    picks = np.tile(model.genre_picks[-1], (len(genres), 1))
    for index, names in enumerate(genres):
        if known := [row_of[name] for name in names if name in row_of]:
            taste[index] += model.genre_taste[known].mean(axis=0)
            picks[index] += model.genre_picks[known].mean(axis=0)
    picks *= pick_size(np.zeros(1))
    traits = np.tile(model.new_item_traits, (len(genres), 1))
    traits[:, OFFSET], taste[:, -1] = taste[:, -1], 1
    traits[:, PICK_NORM] = np.linalg.norm(picks, axis=1)
    return taste, traits, picks


def with_ratings(
    model: Model, traits: Floats, picks: Floats, counts: Doubles, surprise: Doubles
) -> tuple[Floats, Floats]:
    """Unrated items' rows, given how far their mean ratings lie above the prediction."""
    traits, growth = traits.copy(), pick_size(counts) / pick_size(np.zeros(1))
    traits[:, OFFSET] += surprise / model.unit * counts / (counts + _RATINGS_WORTH_THE_PRIOR)
    traits[:, COUNT] = counts
    traits[:, POPULARITY] += np.minimum(counts / model.users, 1)
    traits[:, PICK_NORM] *= growth
    # The vector is only a guess from genres, so it should not sway its raters more as it grows.
    traits[:, PICK_WEIGHT] /= growth
    return traits, (picks * growth[:, None]).astype(np.float32)
