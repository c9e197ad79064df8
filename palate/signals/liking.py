"""The rating model, as the ranker sees it."""

from palate.kernels.compile import Floats, Ints, Records, step
from palate.kernels.linear import dot
from palate.signals.rating.link import like_probability
from palate.signals.rating.predict import latent_score
from palate.signals.rating.signal import RatingSignal
from palate.signals.signal import Profile, Signal

_View = tuple[Floats, float, float, Floats, Floats, Records, Records]


class Liking(Signal):
    FEATURES = ("like", "like against a stranger")

    def __init__(self, rating: RatingSignal) -> None:
        self._rating = rating

    def view(self, user: Profile, at: float) -> _View:
        rating = self._rating
        return *user.rating, rating.stranger.vector, rating.factors, rating.items, rating.link


@step
def describe(view: _View, rows: Ints, out: Floats) -> None:
    x, noise, variance, stranger, factors, items, links = view
    link = links[0]
    for j, row in enumerate(rows):
        score, inverse_std = latent_score(row, x, noise, variance, factors, items, link)
        out[0, j] = like_probability(score, inverse_std, link)
        out[1, j] = score - items[row].offset - dot(factors, row, stranger) - x[-1] + stranger[-1]
