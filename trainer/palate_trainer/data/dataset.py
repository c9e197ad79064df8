"""Ratings and metadata as the models take them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from palate.activity import DISMISS, RATING, UNDATED
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Longs
from palate.scale import Scale
from palate.signals import trust
from palate.signals.history import DISLIKE_PICK
from palate.signals.rating.model import MOST_LEVELS
from palate.signals.terms import item_terms
from palate_trainer.data.log import Log

_RARITY = 0.25
_STRONGEST_TYPE = 3


class Rows(NamedTuple):
    """A sparse table: row r has the `columns` and `values` from starts[r] to starts[r + 1]."""

    starts: Longs
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, table: Any) -> "Rows":
        return cls(
            table.indptr.astype(np.int64),
            table.indices.astype(np.int32, copy=False),
            table.data.astype(np.float32, copy=False),
        )

    @property
    def counts(self) -> Longs:
        return np.diff(self.starts)

    def row_of_each(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), self.counts)

    def table(self, width: int) -> sparse.csr_array:
        starts = self.starts.astype(np.int32)
        return sparse.csr_array((self.values, self.columns, starts), (len(starts) - 1, width))

    def where(self, keep: Flags) -> "Rows":
        dropped_before = np.searchsorted(np.flatnonzero(~keep), self.starts)
        return Rows(self.starts - dropped_before, self.columns[keep], self.values[keep])


class Levels(NamedTuple):
    """The distinct ratings, or the means of their quantile bins if there are very many."""

    values: Doubles
    counts: Longs
    discrete: bool

    @property
    def edges(self) -> Doubles:
        return (self.values[1:] + self.values[:-1]) / 2


@dataclass(frozen=True)
class Dataset:
    """A row for every user and a column for every item, rated or not, in key order."""

    by_user: Rows
    scale: Scale
    item_keys: Ints
    attributes: Sequence[Mapping[str, Any]]
    genres: Sequence[Sequence[str]]
    titles: Sequence[str | None]
    activity: Log | None = None
    """The ratings and the events with their times. Without it, there are just undated ratings."""
    goal: Sequence[int] = ()
    """The kinds of event that count as success. If there are none, all do, and liked ratings."""
    details: Sequence[tuple[str | None, Mapping[str, Any] | None]] = ()
    """Each item's description and attributes, if any item has them."""

    @cached_property
    def log(self) -> Log:
        if self.activity is not None:
            return self.activity
        _, columns, ratings = self.by_user
        times, kinds = np.full(self.size, UNDATED), np.full(self.size, RATING, np.int32)
        return Log.of(self.users, self.by_user.row_of_each(), columns, times, kinds, ratings)

    def terms_of(self, column: int) -> dict[int, float]:
        details = self.details[column] if self.details else (None, None)
        return item_terms(self.titles[column], self.genres[column], *details)

    def with_log(self, log: Log) -> "Dataset":
        return replace(self, by_user=ratings_of(log, self.items), activity=log)

    @cached_property
    def type_weights(self) -> Floats:
        """By kind. A rarer type says more, and so does a goal."""
        counts = np.bincount(self.log.kinds, minlength=max(self.goal, default=DISMISS) + 1)
        counts[[RATING, DISMISS]] = 0
        weights = np.minimum((counts.max() / np.maximum(counts, 1)) ** _RARITY, _STRONGEST_TYPE)
        weights[counts == 0] = 1
        weights[list(self.goal)] = weights.max()
        weights[DISMISS] = 0
        return np.asarray(weights.round(1), np.float32)

    @cached_property
    def shares(self) -> Floats:
        """How much each row of the log says about what its user picks."""
        is_disliked = (self.log.kinds == RATING) & ~self.scale.is_liked(self.log.ratings)
        return np.where(is_disliked, np.float32(DISLIKE_PICK), self.type_weights[self.log.kinds])

    @cached_property
    def is_positive(self) -> Flags:
        return (self.log.kinds > DISMISS) | self.scale.is_liked(self.log.ratings)

    @cached_property
    def is_success(self) -> Flags:
        return np.isin(self.log.kinds, self.goal) if self.goal else self.is_positive

    @cached_property
    def picked(self) -> Rows:
        """Users × items, with the share of each pair's strongest contact."""
        if self.activity is None:
            is_liked = self.scale.is_liked(self.by_user.values)
            return self.by_user._replace(values=np.where(is_liked, 1, DISLIKE_PICK).astype("f4"))
        rows = Rows(self.log.starts, self.log.columns, self.shares).where(self.shares > 0)
        columns, shares = sorted_rows(*rows, self.items)
        is_first = np.diff(columns, prepend=-1) != 0
        is_first[rows.starts[:-1][rows.counts > 0]] = True
        strongest = np.maximum.reduceat(shares, np.flatnonzero(is_first))
        return Rows(rows.starts, columns, shares).where(is_first)._replace(values=strongest)

    @cached_property
    def pickers(self) -> Longs:
        """How many users have touched each item."""
        return np.bincount(self.picked.columns, minlength=self.items)

    @property
    def size(self) -> int:
        return len(self.by_user.values)

    @property
    def users(self) -> int:
        return len(self.by_user.starts) - 1

    @property
    def items(self) -> int:
        return len(self.item_keys)

    @cached_property
    def by_item(self) -> Rows:
        return Rows.of(self.by_user.table(self.items).tocsc())

    @cached_property
    def rater_attributes(self) -> list[Mapping[str, Any]]:
        """As `attributes`, but empty for users without ratings, who teach a model nothing."""
        counts = self.by_user.counts
        return [given if n else {} for given, n in zip(self.attributes, counts, strict=True)]

    @cached_property
    def picker_attributes(self) -> list[Mapping[str, Any]]:
        counts = self.picked.counts
        return [given if n else {} for given, n in zip(self.attributes, counts, strict=True)]

    @cached_property
    def likes(self) -> Longs:
        """How many users like each item, or have an event with it."""
        return np.bincount(self.picked.columns[self.picked.values >= 1], minlength=self.items)

    @cached_property
    def trusted_counts(self) -> Doubles:
        counts = self.by_user.counts
        is_fresh = np.repeat(counts < trust.ratings_to_be_established(counts), counts)
        fresh = np.bincount(self.by_user.columns[is_fresh], minlength=self.items)
        return trust.trusted_counts(self.by_item.counts - fresh, fresh)

    @cached_property
    def mean(self) -> float:
        return float(self.by_user.values.mean(dtype=np.float64))

    @cached_property
    def unit(self) -> float:
        """What one star of five is worth here, so that penalties mean the same on any scale."""
        return float(np.ptp(self.by_user.values) or self.scale.high - self.scale.low) / 4

    @cached_property
    def levels(self) -> Levels:
        found, counts = np.unique(self.by_user.values, return_counts=True)
        if len(found) <= MOST_LEVELS:
            # Through text, so that a float32 3.3 is again the 3.3 that was stored.
            return Levels(np.array([float(str(value)) for value in found]), counts, True)
        bins = np.unique(
            (np.cumsum(counts) - counts) * MOST_LEVELS // self.size, return_inverse=True
        )
        sizes = np.bincount(bins[1], counts)
        return Levels(np.bincount(bins[1], counts * found) / sizes, sizes.astype(np.int64), False)

    def standard(self, rows: Rows) -> Rows:
        """These ratings in units, around the mean."""
        values = (rows.values - np.float32(self.mean)) / np.float32(self.unit)
        return rows._replace(values=values)

    def split(self, held_out: Flags) -> tuple["Dataset", Rows]:
        """For rating models, which have no use for events or times."""
        rest = replace(self, by_user=self.by_user.where(~held_out), activity=None)
        return rest, self.by_user.where(held_out)


def ratings_of(log: Log, items: int) -> Rows:
    rated = Rows(log.starts, log.columns, log.ratings).where(log.kinds == RATING)
    return Rows(rated.starts, *sorted_rows(*rated, items))


def sorted_rows(starts: Longs, columns: Ints, values: Any, width: int) -> tuple[Ints, Any]:
    """The columns and values with each row in column order, whatever order they were read in."""
    table = sparse.csr_array((values, columns, starts.astype(np.int32)), (len(starts) - 1, width))
    table.sort_indices()
    return table.indices.astype(np.int32, copy=False), table.data
