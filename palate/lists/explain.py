"""Why an item is in a list: what the user's own likes did for its score, and what else did."""

from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from palate.activity import RATING
from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import set_rows, words_for
from palate.kernels.compile import (
    Doubles,
    Flags,
    Floats,
    Ints,
    Longs,
    Records,
    brief_kernel,
    f32,
    routine,
    step,
)
from palate.lists.path import Listed
from palate.lists.pool import CREDITED, credit, gather
from palate.lists.query import Pool, Query
from palate.signals.rating.drift import shifted
from palate.signals.scorer import Scorer
from palate.signals.signal import Sources
from palate.signals.trends import LATELY, POPULARITY

_REASONS = 3
_TAGS = ("again", "trending", "new")
_NUDGE = 0.05
_MOST_LOOKED_AT = 2_000
_NOTABLE = 0.4
"""A rise in the ranker's score that makes an item half as likely again."""
_YOUNG = 0.03
_RATES = len(LATELY)
_credited = itemgetter(*CREDITED)

REASON = np.dtype(
    [("place", "i4"), ("row", "i4"), ("kind", "i4"), ("rating", "f8"), ("contribution", "f8")]
)
"""A place in the list, an item that the user liked, and what that added to the score there."""


def explain(scorer: Scorer, query: Query, listed: Listed) -> tuple[Records, list[list[str]]]:
    """The REASONs, strongest first for each place, and each listed item's tags."""
    places, effects, tags = contributions(scorer, query, listed)
    touched, trained = query.user.history.touched, len(scorer.model.items.keys)
    reasons = np.empty(_REASONS * len(listed.rows), REASON)
    found = _strongest(touched, places, listed.rows, effects, trained, tags, reasons)
    return reasons[:found], [[*compress(_TAGS, own)] if any(own) else [] for own in tags.tolist()]


@brief_kernel
def _strongest(
    touched: Records,
    places: Longs,
    rows: Ints,
    effects: Doubles,
    trained: int,
    tags: Flags,
    reasons: Records,
) -> int:
    """Fill in the reasons, and the tags that owe nothing to the ranker."""
    best, scores, total = np.empty(_REASONS, np.int32), np.empty(_REASONS), 0
    for n, row in enumerate(rows):
        found, worst = 0, 0.0
        tags[n, 2] |= row >= trained
        for j, place in enumerate(places):
            item = touched[place]
            if item.row == row:
                tags[n, 0] = True
            elif effects[n, j] > worst and item.is_liked and not item.is_dismissed:
                found, worst = offer(best, scores, found, place, effects[n, j])
                worst = max(worst, 0.0)
        sort_best_first(best, scores, found)
        for j in range(found):
            item, reason = touched[best[j]], reasons[total + j]
            reason.place, reason.row, reason.kind = n, item.row, item.kind
            reason.rating, reason.contribution = item.rating, scores[j]
        total += found
    return total


def contributions(scorer: Scorer, query: Query, listed: Listed) -> tuple[Longs, Doubles, Flags]:
    """Places in the history, listed items × those places, and listed items × tags."""
    history, tags = query.user.history, np.zeros((len(listed.rows), len(_TAGS)), bool)
    places = np.arange(len(history.touched))
    if len(places) > _MOST_LOOKED_AT:
        places = np.sort(np.argsort(history.touched["steps"])[:_MOST_LOOKED_AT])
    if query.pool is not None:
        return places, _to_ranker(scorer, query, query.pool, listed, places, tags), tags
    if query.rank_by in ("relevance", "rating"):
        return places, _to_pick_and_like(scorer, query, listed, places), tags
    tags[:, 1] = (query.rank_by == "trending") & (listed.scores > 0)
    return places, np.zeros((len(tags), len(places))), tags


def _to_ranker(
    scorer: Scorer, query: Query, pool: Pool, listed: Listed, places: Longs, tags: Flags
) -> Doubles:
    """What the score would lose without each signal is shared among the items behind it."""
    history, rows, starts = query.user.history, listed.rows, scorer.feature_starts
    if not _holds(pool.rows, rows):
        set_rows(shown := np.zeros(words_for(scorer.size), np.uint64), rows, True)
        pool = gather(scorer, query, shown, len(rows))
    lately, ever, age = map(scorer.features.index, (LATELY[0], POPULARITY, "age"))
    cases = _cases(pool.rows, pool.features, rows, starts, lately, ever, age)
    logits = scorer.ranker.score(cases)
    _tag(cases, logits, lately, ever, age, tags)
    own = history.touched, places, history.latest, history.readings
    return _shared_out(_credited(pool.views), *own, rows, logits, listed.scores)


@brief_kernel
def _holds(pool: Ints, rows: Ints) -> bool:
    found = 0
    for row in rows:
        found += len(pool) > 0 and pool[_place_of(pool, row)] == row
    return found == len(rows)


@brief_kernel
def _cases(
    pool: Ints, features: Floats, rows: Ints, starts: Longs, lately: int, ever: int, age: int
) -> Floats:
    """Features × the rows as they are, without their trends, their youth, and each signal."""
    cases = np.empty((len(features), 3 + len(CREDITED), len(rows)), np.float32)
    for n, row in enumerate(rows):
        place = _place_of(pool, row)
        for feature in range(len(features)):
            for case in range(cases.shape[1]):
                cases[feature, case, n] = features[feature, place]
        for feature in range(lately, lately + _RATES):
            cases[feature, 1, n] = features[ever, place]
        cases[age, 2, n] = 0.5
        for case, signal in enumerate(CREDITED):
            for feature in range(starts[signal], starts[signal + 1]):
                cases[feature, 3 + case, n] = 0
    return cases.reshape(len(features), cases.shape[1] * len(rows))


@step
def _sources(touched: Records, places: Longs, latest: Ints, readings: Floats) -> Sources:
    rows, shares = np.empty(len(places), np.int32), np.empty(len(places), np.float32)
    for j, place in enumerate(places):
        rows[j], shares[j] = touched[place].row, touched[place].share
    contacts, weights = np.empty(len(latest), np.int64), np.zeros(len(latest), np.float32)
    for j, row in enumerate(latest):
        contacts[j] = _place_of(rows, row)
        if rows[contacts[j]] == row:
            weights[j] = readings[j, 0] + readings[j, 1] + readings[j, 2]
    return rows, shares, contacts, weights


@routine
def _place_of(ordered: Ints, row: int) -> int:
    """A binary search without branches. A row that is missing gets a neighbour's place."""
    place, size = 0, len(ordered)
    while size > 1:
        half = size >> 1
        place, size = place + half * (ordered[place + half] <= row), size - half
    return place


@brief_kernel
def _tag(cases: Floats, logits: Floats, lately: int, ever: int, age: int, tags: Flags) -> None:
    """What owes its place to its trend, or to its youth."""
    size = len(tags)
    for n in range(size):
        is_rising = cases[lately + 1, n] > 2 * cases[ever, n]
        tags[n, 1] = is_rising and logits[n] - logits[size + n] > _NOTABLE
        tags[n, 2] = cases[age, n] < _YOUNG and logits[n] - logits[2 * size + n] > _NOTABLE


@brief_kernel
def _shared_out(
    views: Any,
    touched: Records,
    places: Longs,
    latest: Ints,
    readings: Floats,
    rows: Ints,
    logits: Floats,
    scores: Doubles,
) -> Doubles:
    """Rows × places."""
    credits = credit(views, _sources(touched, places, latest, readings), rows)
    effects, size = np.zeros((len(rows), len(places))), len(rows)
    for n in range(size):
        own, total = effects[n], 1e-30
        for signal in range(len(credits)):
            gain = logits[n] - logits[(3 + signal) * size + n]
            given, whole = credits[signal, n], f32(0)
            for j in range(len(given) if gain > 0 else 0):
                given[j] *= f32(given[j] > 0)
                whole += given[j]
            if whole > 0:
                share, total = gain / np.float64(whole), total + gain
                for j in range(len(given)):
                    own[j] += share * given[j]
        share = scores[n] * -np.expm1(-total) / total
        for j in range(len(own)):
            own[j] *= share
    return effects


def _to_pick_and_like(scorer: Scorer, query: Query, listed: Listed, places: Longs) -> Doubles:
    """The latent score and P(pick) are both sums with a term for each item of the history.

    Each term is weighed by how fast the list's score moves with that sum.
    """
    user, (rows, scores, predicted) = query.user, listed
    own = user.history.touched[places]
    to_latent, is_rated = np.zeros((len(rows), len(places))), own["kind"] == RATING
    among_rated = np.searchsorted(user.rated.rows, own["row"][is_rated])
    to_latent[:, is_rated] = scorer.rating.contributions(user.rated, among_rated, rows)
    moved = scorer.rating.predict(shifted(scorer.factors(user, query.at), _NUDGE), rows)
    if query.rank_by == "rating":
        slopes = (moved["rating"] - predicted["rating"]) / _NUDGE
        # A rating that is clipped at the top of the scale still has its reasons.
        return np.asarray(to_latent * np.maximum(slopes, 0.01 * scorer.model.rating.unit)[:, None])
    like = predicted["like"]
    slopes = scores / like * (moved["like"] - like) / _NUDGE
    to_pick = scorer.picks.contributions(user.history, places, rows)
    return np.asarray(to_pick * like[:, None] + to_latent * slopes[:, None])
