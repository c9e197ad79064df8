"""Questions whose answers a model has not seen. Training and evaluation ask the same kinds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from palate.activity import RATING
from palate.artefacts.model import Model
from palate.kernels.compile import Flags, Ints, Records
from palate.signals.rating.predict import PREDICTION
from palate.signals.signal import Profile
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.data.log import scramble
from palate_trainer.replay import Replay
from palate_trainer.served import Served

Moment = Literal["visit_start", "within_visit", "held_out"]
_FEWEST_DATED = 5_000
_SHARE = 0.1
_LONGEST_WINDOW = 100_000


class Question(NamedTuple):
    user: int
    at: float
    moment: Moment
    answers: Ints
    """Rows of the whole log: the visit, the next row, or what is held out."""


def is_dated(data: Dataset) -> bool:
    return data.log.dated >= min(_FEWEST_DATED, len(data.log) / 2)


@dataclass(frozen=True)
class Window:
    """The rows from `first` to `end` in time order, asked by a model that knows those before."""

    data: Dataset
    first: int
    end: int

    def known(self) -> Dataset:
        return self.data.with_log(self.data.log.where(self.data.log.places < self.first))

    def serve(self, model: Model, known: Dataset) -> Replay:
        return Replay(model, self.data, self.first, self.end)

    def ask(self, served: Served, wanted: Flags, most: int) -> Iterator[Question]:
        """Up to half are at a visit's start. Each has an answer among the `wanted` rows."""
        log = self.data.log
        rows = log.in_time[self.first : self.end]
        visits = np.cumsum(log.starts_visit) - 1
        visit_ends = np.append(np.flatnonzero(log.starts_visit)[1:], len(log))
        is_answered = np.bincount(visits[rows], wanted[rows], len(visit_ends)) > 0
        starts = self.sample(rows[log.starts_visit[rows] & is_answered[visits[rows]]], most)
        within = self.sample(rows[~log.starts_visit[rows] & wanted[rows]], most)
        starts = starts[: max(most // 2, most - len(within))]
        for row in self.walk(served, np.append(starts, within[: most - len(starts)])):
            user, at = int(log.users[row]), float(log.times[row])
            if log.starts_visit[row]:
                visit = np.arange(row, visit_ends[visits[row]])
                answers = visit[wanted[visit] & (log.places[visit] < self.end)]
                yield Question(user, at, "visit_start", answers)
            else:
                yield Question(user, at, "within_visit", np.array([row]))

    def rating_rows(self, most: int) -> Ints:
        """A sample of the hidden ratings, in the log's order."""
        rows = self.data.log.in_time[self.first : self.end]
        return np.sort(self.sample(rows[self.data.log.kinds[rows] == RATING], most))

    def predict(self, served: Served, rows: Ints) -> tuple[Records, Ints]:
        """A PREDICTION of each from just before it, and how many ratings that rests on."""
        out, known = np.empty(len(rows), PREDICTION), np.empty(len(rows), np.int32)
        for row, user, item in self.raters(served, rows):
            at = rows.searchsorted(np.int32(row))
            out[at] = served.scorer.predict(user, item, self.data.log.times[row])[0]
            known[at] = len(user.rated.rows)
        return out, known

    def raters(self, served: Served, rows: Ints) -> Iterator[tuple[int, Profile, Ints]]:
        """Each of these rows, its user just before it, and its item."""
        log = self.data.log
        for row in self.walk(served, rows):
            yield (
                row,
                served.profile(log.users[row]),
                served.row_of_column[log.columns[row : row + 1]],
            )

    def sample(self, rows: Ints, most: int) -> Ints:
        log = self.data.log
        return rows[np.argsort(scramble(log.users[rows], log.columns[rows], -1))[:most]]

    def walk(self, served: Served, rows: Ints) -> Iterator[int]:
        """Each of these rows, with the replay at the moment before it."""
        assert isinstance(served, Replay)
        log = self.data.log
        for place in np.sort(log.places[rows]).tolist():
            served.advance(place)
            yield int(log.in_time[place])


@dataclass(frozen=True)
class HoldOut:
    """For undated data, rows that are held out stand in for the future."""

    data: Dataset
    is_held: Flags

    def known(self) -> Dataset:
        return self.data.with_log(self.data.log.where(~self.is_held))

    def serve(self, model: Model, known: Dataset) -> Served:
        return Served(model, known)

    def ask(self, served: Served, wanted: Flags, most: int) -> Iterator[Question]:
        rows = np.flatnonzero(self.is_held & wanted).astype(np.int32)
        users, firsts = np.unique(self.data.log.users[rows], return_index=True)
        ends = np.append(firsts[1:], len(rows))
        for n in np.sort(np.argsort(scramble(users, -1))[:most]).tolist():
            yield Question(int(users[n]), np.inf, "held_out", rows[firsts[n] : ends[n]])

    def rating_rows(self, most: int) -> Ints:
        """All of them, since they cost little."""
        return np.flatnonzero(self.is_held & (self.data.log.kinds == RATING)).astype(np.int32)

    def predict(self, served: Served, rows: Ints) -> tuple[Records, Ints]:
        known = served.data.by_user.counts[self.data.log.users[rows]]
        return served.predict(as_table(self.data, rows)), known.astype(np.int32)


def as_table(data: Dataset, rows: Ints) -> Rows:
    """These ratings of the log, which are in its order."""
    return Rows(rows.searchsorted(data.log.starts), data.log.columns[rows], data.log.ratings[rows])


Round = Window | HoldOut


def rounds(data: Dataset, count: int) -> list[Round]:
    """Ways to hide some of the log, the last of them latest. A little more data changes none."""
    log = data.log
    if not is_dated(data):
        # All of a pair's rows go together, or a view would give its purchase away.
        luck = scramble(log.users, data.item_keys[log.columns], 0)
        share = min(_SHARE if len(log) > 10_000 else 2 * _SHARE, 2 * _LONGEST_WINDOW / len(log))
        folds = (luck / _rounded(share)).astype(int)
        return [HoldOut(data, folds == n) for n in reversed(range(min(count, int(1 / share))))]
    end = len(log) - log.dated + int(_rounded(log.dated))
    size = max(min(int(_SHARE * end), _LONGEST_WINDOW, log.dated // 3), 1)
    ends = [end - n * size for n in range(count)]
    earliest = max(len(log) - log.dated, end // 3)
    return [Window(data, last - size, last) for last in reversed(ends) if last - size >= earliest]


def _rounded(number: float) -> float:
    """Down to eight binary digits."""
    step = 2.0 ** (np.floor(np.log2(number)) - 7)
    return float(number // step * step)
