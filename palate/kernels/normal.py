"""The normal distribution. Its table is exact to 1e-6, and beats `erfc` by over a fifth of a
whole Gibbs sweep: see `python -m benchmarks kernels`."""

import math

import numpy as np

from palate.kernels.compile import Floats, Real, f32, routine, u32

REACH = 8.0
_STEPS_PER_UNIT = 256
_GRID = np.linspace(-REACH, REACH + 1, int((2 * REACH + 1) * _STEPS_PER_UNIT) + 1)
_CDF = np.array([math.erfc(-x / math.sqrt(2)) / 2 for x in _GRID], np.float32)


@routine
def interpolate(table: Floats, position: Real) -> Real:
    """The table's value at a fractional index."""
    index = u32(position)
    value: Real = table[index]
    return value + (position - f32(index)) * (table[index + u32(1)] - value)


@routine
def cdf(x: Real) -> Real:
    # Written so that NaN, too, lands inside the table.
    inside = x if x > f32(-REACH) else f32(-REACH)
    inside = inside if inside < f32(REACH) else f32(REACH)
    return interpolate(_CDF, (inside + f32(REACH)) * f32(_STEPS_PER_UNIT))


@routine
def pdf(x: Real) -> Real:
    return f32((2 * math.pi) ** -0.5) * math.exp(f32(-0.5) * x * x)


@routine
def truncated_moments(low: Real, high: Real) -> tuple[Real, Real]:
    """Mean and variance of a standard normal that is known to lie between `low` and `high`."""
    # Mirror to the left half, where small probabilities keep their precision.
    sign = f32(-1) if low + high > 0 else f32(1)
    a, b = min(sign * low, sign * high), max(sign * low, sign * high)
    a, b = max(a, f32(-REACH)), min(b, f32(REACH))
    mass = cdf(b) - cdf(a)
    if mass < f32(1e-10) or b - a < f32(0.02):
        return sign * b, f32(0)
    mean = (pdf(a) - pdf(b)) / mass
    variance = f32(1) + (a * pdf(a) - b * pdf(b)) / mass - mean * mean
    return sign * mean, max(variance, f32(0))
