"""Solve for one user's vectors from their ratings and groups.

    x = argmin  Σ loss(rating, offset + taste · x)  +  (x − m)ᵀ Λ (x − m)  +  xᵀ B x

m is the prior mean, linear in the rated items and the groups. B allows for the item vectors being
estimates: without it, a user of little-known items would be fitted to their noise. With a squared
loss one Newton step is exact; the ordinal loss takes two.
"""

import math

import numpy as np

from palate.kernels.compile import Doubles, Floats, Ints, f32, kernel, routine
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
from palate.scoring.link import LIKED_ABOVE, LOW, SHORT_PROFILE, latent_interval
from palate.scoring.model import OFFSET, PICK_WEIGHT, PRECISION, VARIANCE

# A user's vector is their taste, then their picks, then these, counted from the end.
POPULARITY_WEIGHT, PICK_LENGTH, NOISE_FACTOR, UNCERTAINTY = -1, -2, -3, -4
EXTRAS = 4
# The rows of `terms`, which keeps what each rating did so that a list can be explained.
CURVATURE, PULL, PICK_SHARE, CONTEXT_SHARE, CLASS = range(5)

DISLIKE_PICK = 0.8
"""A dislike says less than a like about what else someone would pick."""
NOISE_PRIOR = 16.0
"""The shape and rate of the Gamma prior on each user's and item's noise precision."""
_POPULARITY_PRIOR = 0.1
_FEW_RATINGS = 5.0
_FEW_LIKES = 2.0


@kernel
def fold_in(
    rows: Ints,
    ratings: Doubles,
    groups: Ints,
    taste: Floats,
    traits: Floats,
    picks: Floats,
    prior_mean: Floats,
    prior_precision: Floats,
    blur: Floats,
    spread: Floats,
    context: Floats,
    class_edges: Doubles,
    group_taste: Floats,
    group_picks: Floats,
    levels: Doubles,
    cuts: Floats,
    numbers: Doubles,
    user: Floats,
    terms: Floats,
    factor: Floats,
) -> None:
    """Fill `user`, which starts as zeros. `factor` gets the Cholesky factor of the last step."""
    width = taste.shape[1]
    work = np.empty((GATHER_ROWS + 2, width), np.float32)
    mean, step, scratch = work[0], work[1], work[2:]
    x, picked = user[:width], user[width:-EXTRAS]
    novice = f32(max(1 - math.sqrt(len(rows) / numbers[SHORT_PROFILE]), 0))
    for c in range(width):
        mean[c] = (1 - novice) * prior_mean[0, c] + novice * prior_mean[1, c]
    for group in groups:
        add_row(mean, f32(1), group_taste, group)
    _add_context(mean, rows, ratings, context, class_edges, terms)
    for c in range(width):
        x[c] = mean[c]

    squares = information = 0.0
    for _ in range(2 if len(cuts) else 1):
        squares = information = doubt = 0.0
        for c in range(width):
            step[c] = 0
            scratch[0, c] = x[c] - mean[c]
        for j in range(len(rows)):
            row = rows[j]
            score = traits[row, OFFSET] + dot(taste, row, x)
            root = f32(math.sqrt(traits[row, PRECISION]))
            low, high = latent_interval(ratings[j], levels, cuts, numbers)
            error, variance = truncated_moments((low - score) * root, (high - score) * root)
            curvature = root * root * max(f32(1) - variance, f32(0.05))
            terms[CURVATURE, j] = curvature
            terms[PULL, j] = error * root + curvature * dot(taste, row, scratch[0])
            add_row(step, terms[PULL, j], taste, row)
            squares += error * error + variance
            information += curvature
            doubt += root * root * traits[row, VARIANCE]
        for r in range(width):
            step[r] -= f32(doubt) * dot(blur, r, mean)
            for c in range(width):
                prior = (f32(1) - novice) * prior_precision[0, r, c] + novice * prior_precision[
                    1, r, c
                ]
                factor[r, c] = prior + f32(doubt) * blur[r, c]
        add_gram(factor, taste, rows, terms[CURVATURE], scratch)
        factorise(factor)
        solve_lower(factor, step)
        solve_upper(factor, step)
        for c in range(width):
            x[c] = mean[c] + step[c]

    for variance in spread:
        user[UNCERTAINTY] += variance / (1 + information * variance)
    user[NOISE_FACTOR] = 1
    if len(cuts):
        fitted = information * user[UNCERTAINTY]
        user[NOISE_FACTOR] = (2 * NOISE_PRIOR + squares + fitted) / (2 * NOISE_PRIOR + len(rows))

    # Popularity and groups stand in for picks until the user's own ratings take over.
    user[POPULARITY_WEIGHT] = _POPULARITY_PRIOR * _FEW_RATINGS / (_FEW_RATINGS + len(rows))
    for group in groups:
        add_row(picked, user[POPULARITY_WEIGHT], group_picks, group)
    _add_picks(picked, rows, ratings, traits, picks, numbers, terms)
    for value in picked:
        user[PICK_LENGTH] += value * value
    user[PICK_LENGTH] = math.sqrt(user[PICK_LENGTH])


@routine
def _add_context(
    mean: Floats, rows: Ints, ratings: Doubles, context: Floats, edges: Doubles, terms: Floats
) -> None:
    """Each class of ratings adds the sum of its items' vectors over the root of its size."""
    for j in range(len(rows)):
        terms[CLASS, j] = terms[CONTEXT_SHARE, j] = 0
        for edge in edges:
            terms[CLASS, j] += ratings[j] > edge
    for kind in range(len(context)):
        table, size = context[kind], 0
        for j in range(len(rows)):
            size += terms[CLASS, j] == kind and rows[j] < len(table)
        share = f32(1 / math.sqrt(max(size, 1)))
        for j in range(len(rows)):
            if terms[CLASS, j] == kind and rows[j] < len(table):
                terms[CONTEXT_SHARE, j] = share
                add_row(mean, share, table, rows[j])


@routine
def _add_picks(
    picked: Floats,
    rows: Ints,
    ratings: Doubles,
    traits: Floats,
    picks: Floats,
    numbers: Doubles,
    terms: Floats,
) -> None:
    """Among many likes a dislike still shows what someone watches. Alone, it means "not this"."""
    likes = 0
    for rating in ratings:
        likes += rating > numbers[LIKED_ABOVE]
    warning = 2 * DISLIKE_PICK * _FEW_LIKES / (_FEW_LIKES + likes)
    for j in range(len(rows)):
        share = 1.0
        if ratings[j] <= numbers[LIKED_ABOVE]:
            room = numbers[LIKED_ABOVE] - numbers[LOW]
            depth = (numbers[LIKED_ABOVE] - ratings[j]) / room if room else 1.0
            share = DISLIKE_PICK - warning * depth
        terms[PICK_SHARE, j] = share * traits[rows[j], PICK_WEIGHT]
        add_row(picked, terms[PICK_SHARE, j], picks, rows[j])
