"""What is known of one user, in a model's own rows, read once for all the signals."""

from typing import NamedTuple

import numpy as np

from palate.activity import DISMISS, RATING, UNDATED, VISIT_SECONDS
from palate.kernels.compile import Doubles, Flags, Floats, Ints, Records, brief_kernel, routine, u64
from palate.kernels.spread import READINGS
from palate.scale import Scale

NO_ROWS = np.empty(0, np.int32)
DISLIKE_PICK = 0.8
"""A dislike says less than a like about what else someone would pick."""
RECENT = 16
"""The first two readings of a history, `last` and `recent`, reach so many places back."""
_LONG = 100
_RECENT_DECAY, _LONG_DECAY = 0.7, 0.97
_FEW_LIKES = 2.0

TOUCHED = np.dtype(
    [
        ("time", "f8"),  # Of the latest contact.
        ("rating", "f8"),  # NaN if there is none.
        ("row", "i4"),
        ("visits", "f4"),
        ("steps", "f4"),  # Since the latest contact.
        ("share", "f4"),  # How much it says about what else they would pick. It may be below 0.
        ("kind", "i4"),  # Of the strongest contact.
        ("is_dismissed", "?"),
        ("is_liked", "?"),  # A liked rating, or events and no rating.
    ],
    align=True,
)


class Past(NamedTuple):
    """A user's ratings and events, in any order."""

    rows: Ints
    times: Doubles
    kinds: Ints
    ratings: np.ndarray
    """NaN for an event."""

    def take(self, which: Flags | slice) -> "Past":
        return Past(self.rows[which], self.times[which], self.kinds[which], self.ratings[which])

    @classmethod
    def of_ratings(cls, rows: Ints, ratings: Doubles) -> "Past":
        return cls(rows, np.full(len(rows), UNDATED), np.full(len(rows), RATING, np.int32), ratings)


class Rated(NamedTuple):
    """All that a rating model reads."""

    rows: Ints
    """In order."""
    ratings: Doubles
    groups: Ints


class History(NamedTuple):
    touched: Records
    """A TOUCHED for each item, by row."""
    latest: Ints
    """The rows of the latest contacts, newest first."""
    readings: Floats
    """Their weights in three readings: last, recent and long."""
    items: int
    """How many are more than dismissed."""
    visits: int
    last_time: float
    visit_start: float
    visit_length: int

    def likes(self, row: int) -> bool:
        return bool(self.touched["is_liked"][self.touched["row"] == row].any())

    def is_visiting(self, at: float) -> bool:
        return at - self.last_time <= VISIT_SECONDS


NO_PAST = Past.of_ratings(NO_ROWS, np.empty(0))


def read_history(past: Past, scale: Scale, type_weights: Floats) -> History:
    liked = scale.is_liked(past.ratings)
    ratings = past.ratings.astype(float, copy=False)
    newest_first = _tie_breaks(past.rows).argsort()
    newest_first = newest_first[(-past.times[newest_first]).argsort(kind="stable")]
    by_row = _by_row(past.rows, newest_first)
    by_row.sort()
    dislikes = float(scale.low), float(scale.threshold)
    return History(*_read(*past[:3], ratings, liked, newest_first, by_row, type_weights, *dislikes))


@brief_kernel
def _tie_breaks(rows: Ints) -> np.ndarray:
    """Rows fall in popularity, which must not pass for the order of things done at one time."""
    return rows.astype(np.uint32) * np.uint32(0x9E3779B1) & np.uint32(0xFFFFFFFF)


@brief_kernel
def _by_row(rows: Ints, newest_first: np.ndarray) -> np.ndarray:
    """Each row with its place in time, as one number to sort."""
    keys = np.empty(len(rows), np.int64)
    for place, j in enumerate(newest_first):
        keys[place] = np.int64(rows[j]) << 32 | place
    return keys


@routine
def _depth(rating: float, lowest: float, threshold: float) -> float:
    """Of a dislike, from 0 to 1."""
    return (threshold - rating) / (threshold - lowest) if threshold > lowest else 1.0


@brief_kernel
def _read(
    rows: Ints,
    times: Doubles,
    kinds: Ints,
    ratings: Doubles,
    liked: Flags,
    newest_first: np.ndarray,
    by_row: np.ndarray,
    type_weights: Floats,
    lowest: float,
    threshold: float,
) -> tuple[Records, Ints, Floats, int, int, float, float, int]:
    weights = np.ones(len(rows), np.float32)
    for j, kind in enumerate(kinds):
        if kind == RATING and not liked[j]:  # What follows a loathed item is no guide.
            weights[j] = DISLIKE_PICK * (1 - 1.5 * _depth(ratings[j], lowest, threshold) ** 2)
        elif kind != RATING and kind < len(type_weights):
            weights[j] = type_weights[kind]

    touched: Records = np.empty(len(rows), TOUCHED)
    found, likes, since = 0, 0, 0.0
    for key in by_row:
        place = key & 0xFFFFFFFF
        j = newest_first[u64(place)]
        if not found or touched[found - 1].row != rows[j]:
            item = touched[found]
            item.row, item.time, item.rating, item.kind = rows[j], UNDATED, np.nan, DISMISS
            item.visits = item.steps = item.share = 0
            item.is_dismissed = item.is_liked = False
            found += 1
        item = touched[found - 1]
        if kinds[j] == DISMISS:
            item.is_dismissed = True
            continue
        if not item.visits:
            item.time, item.steps = times[j], place
        if not item.visits or since - times[j] > VISIT_SECONDS:
            item.visits += 1
        since = times[j]
        if kinds[j] == RATING:
            item.rating, item.kind, item.is_liked = ratings[j], RATING, liked[j]
            item.share = max(item.share, 1)
        else:
            if item.kind != RATING and weights[j] > item.share:
                item.kind, item.is_liked = kinds[j], True
            item.share = max(item.share, weights[j])
    items = 0
    for item in touched[:found]:
        likes += item.is_liked
        items += item.visits > 0
    # Among many likes a dislike still shows what someone watches. Alone, it means "not this".
    warning = 2 * DISLIKE_PICK * _FEW_LIKES / (_FEW_LIKES + likes)
    for item in touched[:found]:
        if item.kind == RATING and not item.is_liked:
            item.share = DISLIKE_PICK - warning * _depth(item.rating, lowest, threshold)

    contacts = newest_first[kinds[newest_first] != DISMISS]
    visits, visit_length = min(len(contacts), 1), min(len(contacts), 1)
    for place in range(1, len(contacts)):
        visits += times[contacts[place - 1]] - times[contacts[place]] > VISIT_SECONDS
        visit_length += visits == 1
    latest = contacts[:_LONG]
    readings = np.zeros((len(latest), READINGS), np.float32)
    _weigh_places(times[latest], readings)
    for place, j in enumerate(latest):
        for reading in range(READINGS):
            readings[place, reading] *= weights[j]
    last_time = times[contacts[0]] if visits else UNDATED
    visit_start = times[contacts[visit_length - 1]] if visits else UNDATED
    summary = items, visits, last_time, visit_start, visit_length
    return (touched[:found].copy(), rows[latest], readings, *summary)


@routine
def _weigh_places(times: Doubles, readings: Floats) -> None:
    """Things done at one time, such as a basket, have no order, so they share their weights."""
    first, recent, long, total = 0, 1.0, 1.0, 0.0
    while first < len(times):
        end, recents, longs = first, 0.0, 0.0
        while end < len(times) and times[end] == times[first]:
            recents, longs = recents + recent, longs + long
            recent, long, end = recent * _RECENT_DECAY, long * _LONG_DECAY, end + 1
        within_reach = min(end, RECENT) - first
        for place in range(first, end):
            if place < RECENT:
                readings[place, 0] = (first == 0) / within_reach
                readings[place, 1] = recents / within_reach
            readings[place, 2] = longs / (end - first)
        first, total = end, total + longs
    for place in range(len(times)):
        readings[place, 2] /= total**0.5
