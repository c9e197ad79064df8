"""Solve for one user's vector from their ratings and groups.

    x = argmin  Σ loss(rating, offset + factors · x)  +  (x − m)ᵀ Λ (x − m)  +  xᵀ B x

m is the prior mean, linear in the rated items and the groups. B allows for the item vectors being
estimates: without it, a user of little-known items would be fitted to their noise. With a squared
loss one Newton step is exact; the ordinal loss takes two.
"""

import math
from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Floats, Ints, Records, f32, kernel, routine
from palate.kernels.linear import (
    GATHER_ROWS,
    add_gram,
    add_row,
    dot,
    factorise,
    solve_lower,
    solve_upper,
)
from palate.kernels.normal import truncated_moments
from palate.signals.rating.link import latent_interval

NOISE_PRIOR = 16.0
"""The shape and rate of the Gamma prior on each user's and item's noise precision."""
TERM = np.dtype([("pull", "f4"), ("context_share", "f4"), ("context_class", "i4")])
"""What one rating did to the solution, from which a list can be explained."""


class Prior(NamedTuple):
    """The fields of a `RatingModel` that a fold-in starts from."""

    prior_mean: Floats
    prior_precision: Floats
    short_profile: float
    item_covariance: Floats
    prior_variances: Floats
    context: Floats
    class_edges: Doubles
    group_effects: Floats


@kernel
def fold_in(
    rows: Ints,
    ratings: Doubles,
    groups: Ints,
    factors: Floats,
    items: Records,
    prior: Prior,
    links: Records,
    x: Floats,
    terms: Records,
    cholesky: Floats,
) -> tuple[float, float]:
    """Fill `x`, `terms` and the last step's `cholesky`. Returns the user's noise and variance."""
    width, link = factors.shape[1], links[0]
    work = np.empty((GATHER_ROWS + 2, width), np.float32)
    mean, step, scratch = work[0], work[1], work[2:]
    curvatures = np.empty(len(rows), np.float32)
    unknown = f32(max(1 - math.sqrt(len(rows) / prior.short_profile), 0))
    for c in range(width):
        mean[c] = (1 - unknown) * prior.prior_mean[0, c] + unknown * prior.prior_mean[1, c]
    for group in groups:
        add_row(mean, f32(1), prior.group_effects, group)
    _add_context(mean, rows, ratings, prior.context, prior.class_edges, terms)
    for c in range(width):
        x[c] = mean[c]

    squares = information = 0.0
    precisions, covariance = prior.prior_precision, prior.item_covariance
    for _ in range(2 if link.cut_count else 1):
        squares = information = item_variance = 0.0
        for c in range(width):
            step[c] = 0
            scratch[0, c] = x[c] - mean[c]
        for j in range(len(rows)):
            row = rows[j]
            score = items[row].offset + dot(factors, row, x)
            root = f32(math.sqrt(items[row].precision))
            low, high = latent_interval(ratings[j], link)
            error, variance = truncated_moments((low - score) * root, (high - score) * root)
            curvatures[j] = curvature = root * root * max(f32(1) - variance, f32(0.05))
            terms[j].pull = error * root + curvature * dot(factors, row, scratch[0])
            add_row(step, terms[j].pull, factors, row)
            squares += error * error + variance
            information += curvature
            item_variance += root * root * items[row].variance
        for r in range(width):
            step[r] -= f32(item_variance) * dot(covariance, r, mean)
            for c in range(width):
                precision = (f32(1) - unknown) * precisions[0, r, c] + unknown * precisions[1, r, c]
                cholesky[r, c] = precision + f32(item_variance) * covariance[r, c]
        add_gram(cholesky, factors, rows, curvatures, scratch)
        factorise(cholesky)
        solve_lower(cholesky, step)
        solve_upper(cholesky, step)
        for c in range(width):
            x[c] = mean[c] + step[c]

    user_variance = f32(0)
    for variance in prior.prior_variances:
        user_variance = f32(user_variance + variance / (1 + information * variance))
    if not link.cut_count:
        return 1.0, user_variance
    squares += information * user_variance
    return (2 * NOISE_PRIOR + squares) / (2 * NOISE_PRIOR + len(rows)), user_variance


@routine
def _add_context(
    mean: Floats, rows: Ints, ratings: Doubles, context: Floats, edges: Doubles, terms: Records
) -> None:
    """Each class of ratings adds the sum of its items' vectors over the root of its size."""
    for j in range(len(rows)):
        terms[j].context_class = terms[j].context_share = 0
        for edge in edges:
            terms[j].context_class += ratings[j] > edge
    for kind in range(len(context)):
        table, size = context[kind], 0
        for j in range(len(rows)):
            size += terms[j].context_class == kind and rows[j] < len(table)
        share = f32(1 / math.sqrt(max(size, 1)))
        for j in range(len(rows)):
            if terms[j].context_class == kind and rows[j] < len(table):
                terms[j].context_share = share
                add_row(mean, share, table, rows[j])
