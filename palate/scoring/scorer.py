"""The one scoring path. The API and every evaluation go through it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Flags, Floats, Ints
from palate.scale import Scale
from palate.schemas import Basis
from palate.scoring import new_items, ranking
from palate.scoring.fold_in import EXTRAS, fold_in
from palate.scoring.groups import group_rows
from palate.scoring.link import link_numbers
from palate.scoring.model import Model

NO_ROWS = np.empty(0, np.int32)


class Profile(NamedTuple):
    """A user as the model sees them. `rows` are the rated items, in order."""

    rows: Ints
    ratings: Doubles
    groups: Ints
    vector: Floats
    basis: Basis


class Eligible(NamedTuple):
    """Each row sits on a shelf, and a list may draw on the shelves that are open."""

    shelf_of_row: Ints
    open_shelves: Flags

    @classmethod
    def where(cls, allowed: Flags) -> "Eligible":
        return cls(allowed.astype(np.int32), np.array([False, True]))


class Scorer:
    """Scores the model's items, and those added to it since. One thread at a time may add."""

    def __init__(self, model: Model, scale: Scale) -> None:
        self.model = model
        self.taste, self.traits, self.picks = model.taste, model.traits, model.picks
        self.size = len(model.item_keys)
        self._before_ratings: dict[int, tuple[Floats, Floats, float]] = {}
        self.set_scale(scale)
        self.unknown_item = self.add_items([[]])[0]

    def set_scale(self, scale: Scale) -> None:
        self.scale = scale
        self.numbers = link_numbers(self.model, scale)
        self.stranger = self.fold_in(NO_ROWS, np.empty(0), None)

    def fold_in(
        self, rows: Ints, ratings: Doubles, attributes: Mapping[str, Any] | None
    ) -> Profile:
        groups = NO_ROWS
        if attributes:
            groups = np.array(group_rows(self.model.groupings, attributes), np.int32)
        order = rows.argsort()
        rows, ratings = rows[order], ratings[order]
        basis: Basis = "ratings" if len(rows) else "attributes" if len(groups) else "popularity"
        return Profile(rows, ratings, groups, self.solve(rows, ratings, groups)[0], basis)

    def solve(self, rows: Ints, ratings: Doubles, groups: Ints) -> tuple[Floats, Floats, Floats]:
        """The user's vector, each rating's terms, and the Cholesky factor. See `fold_in`."""
        model, width = self.model, self.taste.shape[1]
        user = np.zeros(width + self.picks.shape[1] + EXTRAS, np.float32)
        terms = np.empty((5, len(rows)), np.float32)
        factor = np.empty((width, width), np.float32)
        fold_in(
            rows,
            ratings,
            groups,
            self.taste,
            self.traits,
            self.picks,
            model.prior_mean,
            model.prior_precision,
            model.blur,
            model.spread,
            model.context,
            model.class_edges,
            model.group_taste,
            model.group_picks,
            model.levels,
            model.cuts,
            self.numbers,
            user,
            terms,
            factor,
        )
        return user, terms, factor

    def predict(self, profile: Profile, rows: Ints) -> Doubles:
        """A row of (rating, like probability) for each item."""
        model, out = self.model, np.empty((len(rows), 2))
        ranking.predict(
            rows,
            profile.vector,
            self.taste,
            self.traits,
            model.levels,
            model.cuts,
            self.numbers,
            out,
        )
        return out

    def top(
        self,
        profile: Profile,
        eligible: Eligible,
        count: int,
        by_rating: bool = False,
        excluded: Ints = NO_ROWS,
    ) -> tuple[Ints, Doubles]:
        """The best unrated rows, and (rating, like probability, score) for each."""
        model = self.model
        banned = np.union1d(profile.rows, excluded) if len(excluded) else profile.rows
        rows, out = np.empty(count, np.int32), np.empty((count, 3))
        found = ranking.top(
            profile.vector,
            banned,
            *eligible,
            by_rating,
            model.rated_items,
            self.taste,
            self.traits,
            self.picks,
            model.levels,
            model.cuts,
            self.numbers,
            rows,
            out,
        )
        return rows[:found], out[:found]

    def add_items(self, genres: Sequence[Sequence[str]]) -> list[int]:
        rows = list(range(self.size, self.size + len(genres)))
        if rows and rows[-1] >= len(self.taste):
            self.picks, self.traits, self.taste = (
                np.pad(table, ((0, len(rows) + len(table) // 8 + 64), (0, 0)))
                for table in (self.picks, self.traits, self.taste)
            )
        self.set_genres(rows, genres)
        self.size += len(rows)
        return rows

    def set_genres(self, rows: list[int], genres: Sequence[Sequence[str]]) -> None:
        """Estimate these added items afresh, as if they had no ratings."""
        estimates = new_items.from_genres(self.model, genres)
        self.taste[rows], self.traits[rows], self.picks[rows] = estimates
        for row in rows:
            self._before_ratings.pop(row, None)

    def set_ratings(self, totals: Mapping[int, tuple[int, float]]) -> None:
        """Give (count, mean) for each row that was unrated at training and is rated now."""
        before = self._before_ratings
        fresh = np.array([row for row in totals if row not in before], np.int32)
        for row, rating in zip(
            fresh.tolist(), self.predict(self.stranger, fresh)[:, 0], strict=True
        ):
            before[row] = self.traits[row].copy(), self.picks[row].copy(), rating
        if rows := list(before):
            traits, picks, predicted = map(np.array, zip(*before.values(), strict=True))
            counts, means = np.array([totals.get(row, (0, 0.0)) for row in rows]).T
            self.traits[rows], self.picks[rows] = new_items.with_ratings(
                self.model, traits, picks, counts, means - predicted
            )
