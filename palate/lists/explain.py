"""Why an item is in a list: what the user's own likes did for its score, and what else did."""

from itertools import compress, pairwise

import numpy as np

from palate.activity import RATING
from palate.kernels.best import offer, sort_best_first
from palate.kernels.compile import Doubles, Floats, Ints, Longs, Records, brief_kernel
from palate.lists.path import Listed
from palate.lists.pool import describe
from palate.lists.query import Query
from palate.signals.rating.drift import shifted
from palate.signals.scorer import Scorer
from palate.signals.trends import LATELY, POPULARITY

_REASONS = 3
_TAGS = ("again", "trending", "new")
_NUDGE = 0.05
_MOST_LOOKED_AT = 2_000
_NOTABLE = 0.4
"""A rise in the ranker's score that makes an item half as likely again."""
_YOUNG = 0.03


Reason = list[float]
"""The row, kind and rating of an item that the user liked, and what it added to the score."""


def explain(scorer: Scorer, query: Query, listed: Listed) -> list[tuple[list[Reason], list[str]]]:
    """For each listed item, its reasons and its tags."""
    touched, trained = query.user.history.touched, len(scorer.model.items.keys)
    places, effects, is_trending, is_young = contributions(scorer, query, listed)
    found, ends, is_own = _strongest(
        touched, places, listed.rows, effects.astype(float, copy=False)
    )
    flat = found.tolist()
    reasons = [flat[first:end] for first, end in pairwise(ends.tolist())]
    is_new = is_young | (listed.rows >= trained)
    flags = zip(is_own.tolist(), is_trending.tolist(), is_new.tolist(), strict=True)
    tags = [list(compress(_TAGS, own)) for own in flags]
    return list(zip(reasons, tags, strict=True))


@brief_kernel
def _strongest(
    touched: Records, places: Longs, rows: Ints, effects: Doubles
) -> tuple[Doubles, Longs, np.ndarray]:
    """The reasons, where each listed item's end, and whether it is the user's own."""
    out, total = np.empty((_REASONS * len(rows), 4)), 0
    ends, is_own = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows), np.bool_)
    best, scores = np.empty(_REASONS, np.int32), np.empty(_REASONS)
    for n, row in enumerate(rows):
        found, worst = 0, 0.0
        for j, place in enumerate(places):
            item = touched[place]
            is_own[n] |= item.row == row
            if (
                effects[n, j] > worst
                and item.is_liked
                and not item.is_dismissed
                and item.row != row
            ):
                found, worst = offer(best, scores, found, place, effects[n, j])
                worst = max(worst, 0.0)
        sort_best_first(best, scores, found)
        for j in range(found):
            item, own = touched[best[j]], out[total + j]
            own[0], own[1], own[2], own[3] = item.row, item.kind, item.rating, scores[j]
        ends[n + 1] = total = total + found
    return out[:total], ends, is_own


def contributions(
    scorer: Scorer, query: Query, listed: Listed
) -> tuple[Longs, Doubles, np.ndarray, np.ndarray]:
    """Places in the history, listed items × those places, and which items trend and are young."""
    history, none = query.user.history, np.zeros(len(listed.rows), bool)
    places = np.arange(len(history.touched))
    if len(places) > _MOST_LOOKED_AT:
        places = np.sort(np.argsort(history.touched["steps"])[:_MOST_LOOKED_AT])
    if query.rank_by == "relevance" and scorer.ranker.can_rank(history.items):
        return places, *_to_ranker(scorer, query, listed, places)
    if query.rank_by in ("relevance", "rating"):
        return places, _to_pick_and_like(scorer, query, listed, places), none, none
    return (
        places,
        np.zeros((len(none), len(places))),
        none | (query.rank_by == "trending") & (listed.scores > 0),
        none,
    )


def _to_ranker(
    scorer: Scorer, query: Query, listed: Listed, places: Longs
) -> tuple[Doubles, np.ndarray, np.ndarray]:
    """What the score would lose without each signal is shared among the items behind it."""
    user, rows, index = query.user, listed.rows, scorer.features.index
    sources, shares = (user.history.touched[name][places] for name in ("row", "share"))
    features = _features(scorer, query, rows)
    credits: list[Floats] = []
    # As it is, without its trend, without its youth, and without each signal: all scored at once.
    cases = np.repeat(features[:, None], 3 + len(scorer.signals), 1)
    ever, lately, age = features[index(POPULARITY)], index(LATELY[0]), index("age")
    cases[lately : lately + len(LATELY), 1], cases[age, 2] = ever, 0.5
    for signal, place in scorer.signals.items():
        if (credit := signal.credit(user, sources, shares, rows)) is not None:
            cases[place, 3 + len(credits)] = 0
            credits.append(credit)
    scores = scorer.ranker.score(cases.reshape(len(features), -1)).reshape(cases.shape[1:])
    gains = scores[0] - scores
    effects = _shared_out(np.array(credits), gains[3:], listed.scores)
    is_trending = (gains[1] > _NOTABLE) & (features[lately + 1] > 2 * ever)
    return effects, is_trending, (features[age] < _YOUNG) & (gains[2] > _NOTABLE)


def _features(scorer: Scorer, query: Query, rows: Ints) -> Floats:
    """From the list's own pool, if they are all in it."""
    if query.pool is not None and len(query.pool[0]):
        places = query.pool[0][:-1].searchsorted(rows)
        if (query.pool[0][places] == rows).all():
            return query.pool[1].take(places, 1)
    views, order = [signal.view(query.user, query.at) for signal in scorer.signals], rows.argsort()
    return describe(scorer, views, rows[order]).features.take(order.argsort(), 1)


@brief_kernel
def _shared_out(credits: Floats, gains: Floats, scores: Doubles) -> Doubles:
    """From signals × items × sources, and what each signal adds to each item's logit."""
    effects = np.zeros(credits.shape[1:])
    for n in range(len(scores)):
        own, total = effects[n], 1e-30
        for signal in range(len(credits)):
            credit, whole = credits[signal, n], 0.0
            for j in range(len(credit)):
                whole += max(credit[j], 0)
            if whole > 0 and gains[signal, n] > 0:
                share, total = gains[signal, n] / whole, total + gains[signal, n]
                for j in range(len(credit)):
                    own[j] += share * max(credit[j], 0)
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
