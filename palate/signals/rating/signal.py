"""A rating model in use."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from palate.artefacts.part import with_room
from palate.kernels.bits import Bits
from palate.kernels.compile import Doubles, Floats, Ints, Longs, Records
from palate.lists.candidates import Candidates, scan
from palate.scale import Scale
from palate.signals.history import NO_ROWS, Rated
from palate.signals.items import Items
from palate.signals.rating.fold_in import TERM, Prior, fold_in
from palate.signals.rating.link import make_link
from palate.signals.rating.model import RatingModel
from palate.signals.rating.predict import PREDICTION, best_rated, predict

_RATINGS_WORTH_THE_PRIOR = 5


class UserFactors(NamedTuple):
    vector: Floats
    noise: float
    """How noisy their ratings are, beside the usual user's."""
    variance: float
    """Of their scores, from what is not known about them."""


def estimate_from_genres(
    model: RatingModel, known: Items, genres: Sequence[Sequence[str]]
) -> tuple[Floats, Records]:
    """Rows of `factors` and `items` for items without ratings."""
    factors = known.from_genres(model.genre_effects, genres)
    items = np.repeat(model.new_item, len(genres))
    items["offset"], factors[:, -1] = factors[:, -1], 1
    return factors, items


class RatingSignal:
    def __init__(self, model: RatingModel, known: Items, scale: Scale) -> None:
        self.model, self._known = model, known
        self.factors, self.items = model.factors, model.items
        self._prior = Prior(*(getattr(model, name) for name in Prior._fields))
        self.set_scale(scale)

    def set_scale(self, scale: Scale) -> None:
        self.link = make_link(self.model, scale)
        self.stranger = self.read(Rated(NO_ROWS, np.empty(0), NO_ROWS))

    def read(self, history: Rated) -> UserFactors:
        return self._solve(history)[0]

    def predict(self, user: UserFactors, rows: Ints) -> Records:
        """A PREDICTION for each item."""
        out = np.empty(len(rows), PREDICTION)
        predict(*user, self.factors, self.items, self.link, rows, out)
        return out

    def propose(self, user: UserFactors, eligible: Bits, count: int) -> Candidates:
        """By predicted rating, with rarely rated items marked down."""
        return scan(best_rated, count, *user, self.factors, self.items, self.link, eligible)

    def contributions(self, history: Rated, places: Longs, rows: Ints) -> Doubles:
        """Items × these places in the history: a score is a sum with a term for each rating."""
        model, rated = self.model, history.rows[places]
        _, terms, cholesky = self._solve(history)
        terms = terms[places]
        pulls = terms["pull"][:, None] * self.factors[rated]
        if len(in_context := np.flatnonzero(shares := terms["context_share"])):
            context = model.context[terms["context_class"][in_context], rated[in_context]]
            pulls[in_context] += shares[in_context, None] * context @ model.prior_precision[0]
        upper = np.triu(cholesky, 1) + np.diag(1 / cholesky.diagonal())
        return np.asarray(np.linalg.solve(upper.T @ upper, self.factors[rows].T).T @ pulls.T)

    @property
    def per_item(self) -> tuple[Floats, Records]:
        return self.factors, self.items

    def make_room(self, rows: int) -> None:
        self.items, self.factors = with_room(self.items, rows), with_room(self.factors, rows)

    def from_genres(self, genres: Sequence[Sequence[str]]) -> tuple[Floats, Records]:
        return estimate_from_genres(self.model, self._known, genres)

    def add_ratings(
        self, factors: Floats, unrated: Records, counts: Doubles, means: Doubles
    ) -> None:
        """Move estimates of unrated items by how far their mean ratings lie from a stranger's."""
        expected, rows = np.empty(len(counts), PREDICTION), np.arange(len(counts), dtype=np.int32)
        predict(*self.stranger, factors, unrated, self.link, rows, expected)
        shrinkage = counts / (counts + _RATINGS_WORTH_THE_PRIOR)
        unrated["offset"] += (means - expected["rating"]) / self.model.unit * shrinkage
        unrated["count"] = counts

    def _solve(self, history: Rated) -> tuple[UserFactors, Records, Floats]:
        width = self.factors.shape[1]
        x, cholesky = np.empty(width, np.float32), np.empty((width, width), np.float32)
        terms = np.empty(len(history.rows), TERM)
        tables = self.factors, self.items, self._prior, self.link
        return UserFactors(x, *fold_in(*history, *tables, x, terms, cholesky)), terms, cholesky
