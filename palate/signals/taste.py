"""The pick model, as the ranker sees it."""

import math

import numpy as np

from palate.kernels.best import keep_best
from palate.kernels.bits import Bits, following
from palate.kernels.compile import Floats, Ints, Records, f32, step
from palate.kernels.linear import add_row, dot, four_dots
from palate.kernels.spread import READINGS
from palate.signals.picks import PickSignal
from palate.signals.signal import Profile, Signal, Sources, weighted_products, weights_by_item

_PROPOSED = 60
_SCANNED, _AT_A_TIME = 3_000, 300
_RECENT_SHARE = 0.5
_TINY = 1e-12

_View = tuple[Floats, Floats, Records, int, float, float, int]


class Taste(Signal):
    FEATURES = (
        *("pick last", "pick recent", "pick long", "cosine last", "cosine recent", "cosine long"),
        *("pick", "cosine"),
    )

    def __init__(self, picks: PickSignal) -> None:
        self._picks = picks

    def view(self, user: Profile, at: float) -> _View:
        picks, own, history = self._picks, user.picks, user.history
        has_order = history.visits > 1 or history.visit_start < history.last_time
        numbers = picks.rated_items, _RECENT_SHARE * has_order, own.popularity_weight, history.items
        return own.readings, picks.vectors, picks.items, *numbers


@step
def propose(view: _View, eligible: Bits) -> Ints:
    """The nearest to a blend of the whole history and the recent one.

    Rows fall in norm, so those that it leaves out are unlikely to win. It also scans the newest.
    """
    readings, vectors, items, rated_items, recent_share, _, _ = view
    blend = np.zeros((1, vectors.shape[1]), np.float32)
    for reading, share in ((1, recent_share), (READINGS, 1 - recent_share)):
        add_row(blend[0], share / (_length(readings, reading) + _TINY), readings, reading)
    rows, scores = np.empty(_AT_A_TIME, np.int32), np.empty(_AT_A_TIME, np.float32)
    length, direction = _length(blend, 0), blend[0]
    newest = max(64 * len(eligible) - _SCANNED, rated_items)
    row, found, worst, left = following(eligible, -1), 0, f32(0), _SCANNED
    while row >= 0:
        is_far, left = length * items[row].norm <= worst, left - 1
        if (row < newest and left < 0) or (row < rated_items and is_far):
            row = newest - 1
        elif not is_far:
            rows[found], scores[found] = row, dot(vectors, row, direction)
            found += scores[found] > worst
            if found == (_AT_A_TIME // 2 if worst else _AT_A_TIME):
                found = keep_best(rows, scores[:found], _PROPOSED)
                worst = scores[0]
                for j in range(found):
                    worst = min(worst, scores[j])
        row = following(eligible, row)
    return rows[: keep_best(rows, scores[:found], _PROPOSED)]


@step
def describe(view: _View, rows: Ints, out: Floats) -> None:
    readings, vectors, items, _, _, popularity_weight, _ = view
    lengths = np.empty(READINGS + 1, np.float32)
    for reading in range(READINGS + 1):
        lengths[reading] = _length(readings, reading)
    for j, row in enumerate(rows):
        scores, norm = four_dots(vectors, row, readings, 0), items[row].norm
        for reading in range(READINGS):
            out[reading, j] = scores[reading]
            out[READINGS + reading, j] = scores[reading] / (lengths[reading] * norm + f32(_TINY))
        out[2 * READINGS, j] = scores[READINGS] + popularity_weight * items[row].popularity
        out[2 * READINGS + 1, j] = scores[READINGS] / (lengths[READINGS] * norm + f32(_TINY))


@step
def credit(view: _View, sources: Sources, rows: Ints, out: Floats) -> None:
    _, vectors, items, _, _, _, known = view
    own, shares, contacts, _ = sources
    weights = weights_by_item(sources, len(contacts))
    for j, source in enumerate(own):
        weights[j] = (weights[j] + shares[j] / math.sqrt(max(known, 1))) * items[source].weight
    weighted_products(vectors, rows, vectors, own, weights, out)


@step
def _length(table: Floats, row: int) -> float:
    return math.sqrt(dot(table, row, table[row]))
