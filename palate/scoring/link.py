"""Between ratings and latent scores."""

import math

import numpy as np

from palate.kernels.compile import Doubles, Floats, Real, f32, routine
from palate.kernels.normal import cdf
from palate.scale import Scale
from palate.scoring.model import Model

# Kernels take their scalars as one array, which is quicker to pass than a tuple.
LOW, HIGH, CENTRE, UNIT, NOISE, LIKED_ABOVE, LIKED_CUT, ROUNDING, SHORT_PROFILE = range(9)
FAR = 1e3
_NEVER_CERTAIN = 0.001


def link_numbers(model: Model, scale: Scale) -> Doubles:
    rounding = 10.0 ** (4 - math.floor(math.log10(scale.high - scale.low)))
    cut = _liked_cut(model, scale.threshold)
    return np.array(
        [
            scale.low,
            scale.high,
            model.centre,
            model.unit,
            model.noise,
            scale.threshold,
            cut,
            rounding,
            model.short_profile,
        ]
    )


def _liked_cut(model: Model, threshold: float) -> float:
    midpoints = (model.levels[1:] + model.levels[:-1]) / 2
    disliked = int(np.searchsorted(model.levels, threshold, side="right"))
    between_levels = 0 < disliked < len(model.levels)
    if model.discrete and between_levels:
        threshold = midpoints[disliked - 1]
    if len(model.cuts) and between_levels:
        return float(np.interp(threshold, midpoints, model.cuts))
    return (threshold - model.centre) / model.unit


@routine
def latent_interval(
    rating: float, levels: Doubles, cuts: Floats, numbers: Doubles
) -> tuple[Real, Real]:
    """Where the latent rating lay. It is a single point unless the model is ordinal."""
    if len(cuts) == 0:
        point = f32((rating - numbers[CENTRE]) / numbers[UNIT])
        return point, point
    level = 0
    for above in range(1, len(levels)):
        level += 2 * rating > levels[above - 1] + levels[above]
    # A value that training never saw moves the nearest level's interval along.
    shift = (rating - levels[level]) / numbers[UNIT]
    low = cuts[level - 1] if level > 0 else -FAR
    high = cuts[level] if level < len(cuts) else FAR
    return f32(low + shift), f32(high + shift)


@routine
def expected_rating(
    score: Real, sharpness: Real, levels: Doubles, cuts: Floats, numbers: Doubles
) -> float:
    """`sharpness` is one over the standard deviation of the latent rating."""
    rating: float = levels[0] if len(cuts) else numbers[CENTRE] + numbers[UNIT] * score
    for cut in range(len(cuts)):
        rating += (levels[cut + 1] - levels[cut]) * cdf((score - cuts[cut]) * sharpness)
    return min(max(rating, numbers[LOW]), numbers[HIGH])


@routine
def like_probability(score: Real, sharpness: Real, numbers: Doubles) -> float:
    chance = np.float64(cdf((score - f32(numbers[LIKED_CUT])) * sharpness))
    return _NEVER_CERTAIN + (1 - 2 * _NEVER_CERTAIN) * chance
