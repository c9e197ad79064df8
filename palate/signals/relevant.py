"""The items with the highest P(pick) × P(like), found exactly without looking at them all.

P(like) is below 1, and P(pick) is bounded by the product of two norms. Rated rows fall in norm, so
the search leaves them once none that remains could enter. Proposing by P(pick) alone and scoring
afterwards gives the same lists, but needs several times the candidates and a third more time.
"""

import numpy as np

from palate.kernels.best import offer, sort_best_first
from palate.kernels.bits import Bits, following
from palate.kernels.compile import Doubles, Floats, Ints, Records, f32, kernel
from palate.kernels.linear import dot
from palate.lists.candidates import Candidates, scan
from palate.signals.picks import PickSignal
from palate.signals.rating.link import like_probability
from palate.signals.rating.predict import latent_score
from palate.signals.rating.signal import RatingSignal
from palate.signals.signal import Profile

_PICK_FLOOR = 1e-3
_ROUNDING_SLACK = 1.0001


def most_relevant(
    picks: PickSignal, rating: RatingSignal, user: Profile, eligible: Bits, count: int
) -> Candidates:
    picking = *user.picks[:3], picks.vectors, picks.items, picks.rated_items
    liking = *user.rating, rating.factors, rating.items, rating.link
    return scan(_search, count, picking, liking, eligible)


@kernel
def _search(
    picking: tuple[Floats, float, float, Floats, Records, int],
    liking: tuple[Floats, float, float, Floats, Records, Records],
    eligible: Bits,
    rows: Ints,
    scores: Doubles,
) -> int:
    picked, norm, popularity_weight, vectors, items, rated_items = picking
    x, noise, variance, factors, rated, links = liking
    length, weight, link = f32(norm) * f32(_ROUNDING_SLACK), f32(popularity_weight), links[0]
    row, found, worst = -1, 0, -np.inf
    while True:
        row = following(eligible, row)
        if row < 0:
            break
        bound, popular = length * items[row].norm, weight * items[row].popularity
        if bound + popular <= worst:
            if row < rated_items and bound + weight * items[row].later_popularity <= worst:
                row = rated_items - 1
            continue
        pick = max(dot(vectors, row, picked) + popular, f32(_PICK_FLOOR) * popular)
        if pick <= worst:
            continue
        score, inverse_std = latent_score(row, x, noise, variance, factors, rated, link)
        value = pick * like_probability(score, inverse_std, link)
        if value > worst:
            found, worst = offer(rows, scores, found, row, value)
    sort_best_first(rows, scores, found)
    return found
