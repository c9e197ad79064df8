"""Why an item is in a list: what the user's own likes did for its score, and what else did."""

from typing import NamedTuple

import numpy as np

from palate.activity import RATING
from palate.kernels.compile import Doubles, Floats, Longs, Records
from palate.lists.path import Listed
from palate.lists.pool import describe
from palate.lists.query import Query
from palate.signals.rating.drift import shifted
from palate.signals.scorer import Scorer
from palate.signals.trends import LATELY, POPULARITY

_REASONS = 3
_NUDGE = 0.05
_MOST_LOOKED_AT = 2_000
_NOTABLE = 0.4
"""A rise in the ranker's score that makes an item half as likely again."""
_YOUNG = 0.03


class Explanation(NamedTuple):
    because: list[tuple[Records, float]]
    """Items of the history that the user liked, each with what it added to the score."""
    why: list[str]


def explain(scorer: Scorer, query: Query, listed: Listed) -> list[Explanation]:
    touched = query.user.history.touched
    places, effects, is_trending, is_young = contributions(scorer, query, listed)
    own = touched[places]
    effects = np.where(
        own["is_liked"] & ~own["is_dismissed"] & (own["row"] != listed.rows[:, None]), effects, 0
    )
    tags = {
        "again": np.isin(listed.rows, touched["row"]).tolist(),
        "trending": is_trending.tolist(),
        "new": (is_young | (listed.rows >= len(scorer.model.items.keys))).tolist(),
    }
    best = np.argsort(-effects)[:, :_REASONS]
    strongest = np.take_along_axis(effects, best, 1).tolist()
    return [
        Explanation(
            [
                (own[place], effect)
                for place, effect in zip(best[n], strongest[n], strict=True)
                if effect > 0
            ],
            [name for name, flags in tags.items() if flags[n]],
        )
        for n in range(len(listed.rows))
    ]


def contributions(
    scorer: Scorer, query: Query, listed: Listed
) -> tuple[Longs, Doubles, np.ndarray, np.ndarray]:
    """Places in the history, listed items × those places, and which items trend and are young."""
    history, none = query.user.history, np.zeros(len(listed.rows), bool)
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
    views = [signal.view(query.user, query.at) for signal in scorer.signals]
    order, index = listed.rows.argsort(), scorer.features.index
    features = describe(scorer, views, listed.rows[order]).features[:, order.argsort()].copy()
    scores = scorer.ranker.score(features)

    def gain(which: slice | list[int], otherwise: Floats | float) -> Floats:
        changed = features.copy()
        changed[which] = otherwise
        return scores - scorer.ranker.score(changed)

    effects = np.zeros((len(order), len(places)))
    for signal, place in scorer.signals.items():
        if (credit := signal.credit(query.user, places, listed.rows)) is not None:
            credit = np.maximum(credit, 0)
            effects += (
                credit * (np.maximum(gain(place, 0), 0) / (credit.sum(axis=1) + 1e-30))[:, None]
            )
    total = effects.sum(axis=1) + 1e-30
    effects *= (listed.scores * -np.expm1(-total) / total)[:, None]
    ever, lately, age = features[index(POPULARITY)], list(map(index, LATELY)), index("age")
    is_trending = (gain(lately, ever) > _NOTABLE) & (features[lately[1]] > 2 * ever)
    return effects, is_trending, (features[age] < _YOUNG) & (gain([age], 0.5) > _NOTABLE)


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
