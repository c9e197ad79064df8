"""Random numbers tied to (seed, sweep, row), so a fit is the same on any number of threads."""

import math
from statistics import NormalDist

import numpy as np

from palate.kernels.compile import Index, Real, f32, routine, u64
from palate.kernels.normal import cdf, interpolate

# The table beats SciPy's `ndtri` by over a fifth of a whole sweep: `python -m benchmarks kernels`.
_STEPS = 4096
_QUANTILES = np.array(
    [NormalDist().inv_cdf(min(max(k, 1), _STEPS - 1) / _STEPS) for k in range(_STEPS + 2)],
    np.float32,
)
_TAIL = 8 / _STEPS


@routine
def random_bits(stream: Index, index: int) -> Index:
    """The `index`-th output of SplitMix64, which can also seed a stream of its own."""
    bits = stream + u64(index + 1) * u64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> u64(27))) * u64(0x94D049BB133111EB)
    return bits ^ (bits >> u64(31))


@routine
def uniform(stream: Index, index: int) -> Real:
    """Strictly between 0 and 1."""
    return (f32(np.int32(random_bits(stream, index) >> u64(41))) + f32(0.5)) * f32(2.0**-23)


@routine
def quantile(share: Real) -> Real:
    if f32(_TAIL) < share < f32(1 - _TAIL):
        return interpolate(_QUANTILES, share * f32(_STEPS))
    # Abramowitz and Stegun 26.2.22, good to 0.003.
    root = math.sqrt(-2 * math.log(max(min(share, 1 - share), 1e-30)))
    size = root - (2.30753 + 0.27061 * root) / (1 + root * (0.99229 + 0.04481 * root))
    return f32(size if share > 0.5 else -size)


@routine
def normal(stream: Index, index: int) -> Real:
    return quantile(uniform(stream, index))


@routine
def truncated_normal(low: Real, high: Real, share: Real) -> Real:
    """The standard normal between `low` and `high`, from a uniform `share`."""
    sign = f32(math.copysign(f32(1), -(low + high)))
    a, b = min(sign * low, sign * high), max(sign * low, sign * high)
    below = cdf(a)
    return sign * min(max(quantile(below + share * (cdf(b) - below)), a), b)
