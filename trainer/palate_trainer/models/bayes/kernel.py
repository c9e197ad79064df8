"""The two inner loops of the Gibbs sampler. Both over-relax: a draw lands on the far side of its
mean from the last one, which is still exact and explores faster."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from palate.kernels.compile import Floats, Index, Ints, Longs, Real, f32, kernel, routine, u32, u64
from palate.kernels.lanes import LANES, Width, load, splat, store, total
from palate.kernels.linear import (
    GATHER_ROWS,
    add_gram,
    add_row,
    add_rows,
    factorise,
    solve_lower,
    solve_upper,
)
from palate_trainer.numerics.randomness import normal, random_bits, truncated_normal, uniform


class Observed(NamedTuple):
    """One side's ratings, row by row, each as the level whose `bounds` its latent value is in."""

    starts: Longs
    columns: Ints
    levels: NDArray[np.uint8]
    bounds: Floats


class Given(NamedTuple):
    """What rows are drawn given. A rating's noise has the precision (row root × column root)²."""

    design: Floats
    offsets: Floats
    column_roots: Floats
    row_roots: Floats
    prior_precision: Floats
    prior_means: Floats


class Drawn(NamedTuple):
    rows: Floats
    means: Floats
    """Each row's conditional mean."""
    squares: Floats
    """Each row's sum of squared standardised noise."""


class FeatureTable(NamedTuple):
    """Feature f has the value scales[f] · row_weights[r] in each of its rows r."""

    starts: Longs
    rows: Ints
    row_weights: Floats
    scales: Floats
    norms: Floats


@kernel
def draw_rows(
    first: int,
    last: int,
    observed: Observed,
    given: Given,
    relaxation: Real,
    stream: Index,
    drawn: Drawn,
    vectors: Width,
) -> None:
    """Draw each rating's latent value within its level, then each row as one block."""
    starts, columns, levels, bounds = observed
    design, offsets, column_roots, row_roots, prior_precision, prior_means = given
    rows, means, squares = drawn
    width = LANES * len(vectors)
    assert design.shape[1] == width and prior_precision.shape[1] == width
    step, noise = np.empty(width, np.float32), np.empty(width, np.float32)
    gram, scratch = np.empty((width, width), np.float32), np.empty((GATHER_ROWS, width), np.float32)
    chunk = np.empty((3, GATHER_ROWS), np.float32)
    scores, errors, weights = chunk[0], chunk[1], chunk[2]
    fresh = f32(math.sqrt(1 - relaxation * relaxation))
    for row in range(first, last):
        if starts[row] == starts[row + 1]:
            continue
        x, seed, squared = rows[row], random_bits(stream, row), f32(0)
        for r in range(width):
            step[r] = 0
            for c in range(width):
                gram[r, c] = prior_precision[r, c]
        for c in range(width):
            add_row(step, prior_means[row, c] - x[c], prior_precision, c)
        for start in range(starts[row], starts[row + 1], GATHER_ROWS):
            own = columns[start : min(start + GATHER_ROWS, starts[row + 1])]
            # Short separate loops let the processor overlap many ratings.
            for j in range(len(own)):
                column = u32(own[j])
                scores[j] = _dot(design, column, x) + offsets[column]
                weights[j] = row_roots[row] * column_roots[column]
            for j in range(len(own)):
                level = levels[u64(start + j)]
                low = (bounds[level, 0] - scores[j]) * weights[j]
                high = (bounds[level, 1] - scores[j]) * weights[j]
                errors[j] = truncated_normal(low, high, uniform(seed, width + start + j))
            for j in range(len(own)):
                squared += errors[j] * errors[j]
                errors[j] *= weights[j]
                weights[j] *= weights[j]
            add_rows(step, errors, design, own)
            add_gram(gram, design, own, weights, scratch)
        squares[row] = squared
        factorise(gram)
        solve_lower(gram, step)
        solve_upper(gram, step)
        for c in range(width):
            noise[c] = normal(seed, c)
        solve_upper(gram, noise)
        for c in range(width):
            means[row, c] = x[c] + step[c]
            x[c] = means[row, c] + relaxation * step[c] + fresh * noise[c]


@routine
def _dot(table: Floats, row: int, vector: Floats) -> Real:
    """No quicker than `linear.dot`, but its order of summing is fixed, and so is a seed's chain."""
    sums = splat(0)
    for c in range(0, len(vector), LANES):
        sums = sums + load(table, row * table.shape[1] + c) * load(vector, c)
    return total(sums)


@kernel
def draw_effects(
    first: int,
    last: int,
    features: FeatureTable,
    precision: Real,
    relaxation: Real,
    stream: Index,
    residuals: Floats,
    effects: Floats,
) -> None:
    """Redraw columns `first` to `last` of each feature's effect, keeping `residuals` in step.

    All is whitened, so columns are independent.
    """
    starts, rows, row_weights, scales, norms = features
    width = effects.shape[1]
    sums = np.empty(width, np.float32)
    fresh = math.sqrt(1 - relaxation * relaxation)
    for feature in range(len(effects)):
        own = rows[starts[feature] : starts[feature + 1]]
        for c in range(first, last, LANES):
            even = odd = splat(0)
            for j in range(1, len(own), 2):
                a, b = u32(own[j - 1]), u32(own[j])
                even = even + splat(row_weights[a]) * load(residuals, a * width + c)
                odd = odd + splat(row_weights[b]) * load(residuals, b * width + c)
            if len(own) % 2:
                even = even + splat(row_weights[own[-1]]) * load(residuals, own[-1] * width + c)
            store(sums, c, even + odd)
        variance = f32(1) / (norms[feature] + precision)
        spread = f32(fresh * math.sqrt(variance))
        for c in range(first, last):
            old = effects[feature, c]
            mean = (scales[feature] * sums[c] + norms[feature] * old) * variance
            new = mean + relaxation * (mean - old) + spread * normal(stream, feature * width + c)
            effects[feature, c], sums[c] = new, scales[feature] * (old - new)
        for j in range(len(own)):
            a = u32(own[j])
            for c in range(first, last, LANES):
                at = a * width + c
                store(residuals, at, load(residuals, at) + splat(row_weights[a]) * load(sums, c))
