"""Between ratings and latent scores."""

import math

import numpy as np

from palate.kernels.compile import Real, Records, f32, routine
from palate.kernels.normal import cdf
from palate.scale import Scale
from palate.signals.rating.model import MOST_LEVELS, RatingModel

FAR = 1e3
_NEVER_CERTAIN = 0.001
_LINK = np.dtype(
    [
        *((name, "f8") for name in ("low", "high", "centre", "unit", "noise", "liked_cut")),
        ("rounding", "f8"),
        ("cut_count", "i8"),
        ("levels", "f8", MOST_LEVELS),
        ("cuts", "f4", MOST_LEVELS),
    ]
)


def make_link(model: RatingModel, scale: Scale) -> Records:
    """An array of one record, which a kernel takes several times quicker than a named tuple."""
    link = np.zeros(1, _LINK)
    link["low"], link["high"] = scale.low, scale.high
    link["centre"], link["unit"] = model.centre, model.unit
    link["liked_cut"], link["noise"] = _liked_cut_and_noise(model, scale)
    link["rounding"] = 10.0 ** (4 - math.floor(math.log10(scale.high - scale.low)))
    link["cut_count"] = len(model.cuts)
    link["levels"][0, : len(model.levels)] = model.levels
    link["cuts"][0, : len(model.cuts)] = model.cuts
    return link


def _liked_cut_and_noise(model: RatingModel, scale: Scale) -> tuple[float, float]:
    threshold, edges = scale.threshold, (model.levels[1:] + model.levels[:-1]) / 2
    disliked = np.count_nonzero(~scale.is_liked(model.levels))
    if model.discrete:
        if disliked in (0, len(model.levels)):  # No rating has ever fallen on the other side.
            return FAR if disliked else -FAR, model.noise
        threshold = edges[disliked - 1]
    if len(model.cuts):
        return _extended(threshold, edges, model.cuts, 1 / model.unit), model.noise
    if len(model.calibration):
        even, spread = model.calibration.T
        noise = (np.interp(threshold, edges, spread) / model.unit) ** 2
        return (_extended(threshold, edges, even, 1) - model.centre) / model.unit, float(noise)
    return (threshold - model.centre) / model.unit, model.noise


def _extended(at: float, edges: np.ndarray, values: np.ndarray, slope: float) -> float:
    """Interpolated between the edges, and carried on beyond them."""
    return float(np.interp(at, edges, values) + slope * (at - np.clip(at, edges[0], edges[-1])))


@routine
def latent_interval(rating: float, link: Records) -> tuple[Real, Real]:
    """Where the latent rating lay. It is a single point unless the model is ordinal."""
    if link.cut_count == 0:
        point = f32((rating - link.centre) / link.unit)
        return point, point
    level = 0
    for cut in range(link.cut_count):
        level += 2 * rating > link.levels[cut] + link.levels[cut + 1]
    # A value that training never saw moves the nearest level's interval along.
    shift = (rating - link.levels[level]) / link.unit
    low = link.cuts[level - 1] if level > 0 else -FAR
    high = link.cuts[level] if level < link.cut_count else FAR
    return f32(low + shift), f32(high + shift)


@routine
def expected_rating(score: Real, inverse_std: Real, link: Records) -> Real:
    rating = link.levels[0] if link.cut_count else link.centre + link.unit * score
    for cut in range(link.cut_count):
        step = link.levels[cut + 1] - link.levels[cut]
        rating += step * cdf((score - link.cuts[cut]) * inverse_std)
    return min(max(rating, link.low), link.high)


@routine
def like_probability(score: Real, inverse_std: Real, link: Records) -> float:
    chance = np.float64(cdf((score - f32(link.liked_cut)) * inverse_std))
    return _NEVER_CERTAIN + (1 - 2 * _NEVER_CERTAIN) * chance
