"""`bayes`: matrix factorisation by Gibbs sampling, with context and metadata as priors.

    latent = b_u + b_i + p_u · q_i + noise,    noise precision = τ · a_u · c_i

A rating is the level that its latent value falls in. A user's prior mean is linear in the items
they rated and their groups; an item's in its raters, genres and title. Rating values never enter
those features, where they would leak the target. There is no penalty to tune.
"""

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats
from palate.model_settings import BaselineSettings, BayesSettings
from palate.signals.groups import Grouping
from palate.signals.terms import title_eras, title_words
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.data.grouping import group_of_each, learn_groupings, relative_to_rest
from palate_trainer.data.tags import indicator, tag_features
from palate_trainer.models import baseline
from palate_trainer.models.bayes.average import Average
from palate_trainer.models.bayes.cuts import Cuts
from palate_trainer.models.bayes.side import Features, Side
from palate_trainer.models.bayes.unrated import blend_unrated
from palate_trainer.models.fit import RatingFit, require_sane, width_for
from palate_trainer.numerics.product import product
from palate_trainer.numerics.threads import run_shares
from palate_trainer.run import Run

_RELAXATION = 0.8
_SETTLING_SWEEPS = 4
_BURN_IN = 0.2
_CONTEXT_DAMPING = 0.4
_CONTEXT_PRECISION = 3.0
# The served variances of users and items overlap a little; this much calibrates held-out likes.
_SERVED_NOISE = 0.92


def choose(_name: str, data: Dataset, settings: BayesSettings, _run: Run) -> BayesSettings:
    """More factors where each user and item has more ratings; more sweeps where they are cheap."""
    rows = np.count_nonzero(data.by_user.counts) + np.count_nonzero(data.by_item.counts)
    density = data.size / rows
    factors = 7 if density < 5 else 15 if density < 20 else 31
    sweeps = int(np.interp(np.log10(data.size), [6, 7, 7.7], [200, 100, 60]))
    return settings.model_copy(
        update={"factors": settings.factors or factors, "epochs": settings.epochs or sweeps}
    )


def fit(name: str, data: Dataset, settings: BayesSettings, run: Run) -> RatingFit:
    assert settings.factors and settings.epochs
    if len(data.levels.values) == 1:  # There is nothing to learn but that value.
        return baseline.fit(name, data, BaselineSettings(regularization=3, sigma=data.unit), run)
    width = width_for(settings.factors)
    groupings = learn_groupings(data.rater_attributes, settings.groupings, prefer_paper=False)
    item_tables = _item_tables(data)
    user_features = [_context(data.by_user, data.by_item, width)]
    user_features += [_rated(table, data.by_user, width) for table in _user_tables(data, groupings)]
    item_features = [_context(data.by_item, data.by_user, width)]
    item_features += [_rated(table, data.by_item, width) for table in item_tables]

    seeds = np.random.SeedSequence(settings.seed).spawn(3)
    levels = _level_of_each(data, data.by_user)
    users = Side(data.by_user, levels, user_features, settings.factors, seeds[0], run.threads)
    item_levels = _level_of_each(data, data.by_item)
    items = Side(data.by_item, item_levels, item_features, settings.factors, seeds[1], run.threads)
    cuts, average = Cuts(data, levels, np.random.default_rng(seeds[2])), Average(users, items)
    unit = float(data.by_user.values.std())

    tau, curve, burn_in = 1.5, [], int(_BURN_IN * settings.epochs)
    for sweep in range(settings.epochs):
        settled = sweep >= _SETTLING_SWEEPS
        for side, other in ((users, items), (items, users)):
            side.draw_rows(other, cuts.bounds, tau, _RELAXATION if settled else 0)
            if sweep:
                tau = side.draw_noise(tau)
        # Given the rows, the two priors are independent.
        run_shares(run.threads, [(0, 1), (1, 2)], lambda n, _: (users, items)[n].draw_prior())
        if settled and sweep <= burn_in + _SETTLING_SWEEPS and sweep % 2:
            cuts.improve(users, items, tau)
        if sweep >= burn_in:
            average.add(tau)
        curve.append(unit * tau**-0.5)
        run.progress((sweep + 1) / settings.epochs)

    item_rows = average["items"]
    unrated = np.flatnonzero(items.counts == 0)
    for (table, weights), kind in zip(item_tables, item_features[1:], strict=True):
        item_rows[unrated] += weights[unrated, None] * (table[unrated] @ average[kind])
    if len(unrated):
        metadata = [sparse.diags_array(weights) @ table for table, weights in item_tables[2:]]
        item_rows[unrated] = blend_unrated(item_rows, items.counts, metadata)
    context, constant, *grouped = user_features
    splits = [relative_to_rest(average[kind], kind.norms.astype(int)) for kind in grouped]
    context_rows: Floats = average[context] * context.scales[:, None]
    require_sane(item_rows, context_rows)
    rated = data.by_user._replace(values=np.repeat(context.row_weights, users.counts))
    contexts = product(rated, context_rows)[users.counts > 0]
    varying = np.cov(contexts.T, bias=True)
    return RatingFit(
        items=item_rows,
        prior_precision=average.prior_precision(),
        centre=data.mean,
        unit=unit,
        noise=_SERVED_NOISE,
        prior_mean=average[constant][0] + sum(rest for rest, _ in splits),
        typical_context=np.average(contexts, axis=0, weights=users.counts[users.counts > 0]),
        precision_without_context=np.linalg.inv(average["covariance"] + varying).astype("f4"),
        context=context_rows[None],
        groupings=groupings,
        group_effects=np.concatenate([item_rows[:0], *(effects for _, effects in splits)]),
        cuts=cuts.values.astype(np.float32),
        item_precision=average["precision"],
        item_variance=average.item_variance(),
        item_covariance=average.item_covariance(),
        learning_curve=curve,
    )


_Table = tuple[sparse.csr_array, np.ndarray]
"""Rows × features of ones, and a weight for each row."""


def _level_of_each(data: Dataset, rows: Rows) -> np.ndarray:
    levels = np.zeros(len(rows.values), np.uint8)
    for edge in data.levels.edges.astype(np.float32):
        levels += rows.values > edge
    return levels


def _context(own: Rows, other: Rows, width: int) -> Features:
    """Who rated what, as features. The more common a feature, the less it says."""
    scales = (other.counts + 3.0) ** -_CONTEXT_DAMPING
    scales /= np.average(scales, weights=other.counts)
    return Features(other, np.maximum(own.counts, 1) ** -0.5, width, scales, _CONTEXT_PRECISION)


def _rated(table: _Table, ratings: Rows, width: int) -> Features:
    return Features.of(table[0], table[1] * (ratings.counts > 0), width)


def _user_tables(data: Dataset, groupings: list[Grouping]) -> list[_Table]:
    groups = [(np.zeros(data.users, int), 1)]
    groups += [(group_of_each(g, data.rater_attributes), len(g.groups) + 1) for g in groupings]
    return [(indicator(of[:, None].tolist(), size), np.ones(data.users)) for of, size in groups]


def _item_tables(data: Dataset) -> list[_Table]:
    """A constant, the log of the number of ratings, then each kind of metadata."""
    everyone = indicator([[0]] * data.items, 1)
    counts = data.by_item.counts
    # An unrated item counts as the least rated one, so that nothing is extrapolated.
    log_counts = np.log1p(np.maximum(counts, counts[counts > 0].min()))
    log_counts -= log_counts[counts > 0].mean()
    log_counts /= log_counts[counts > 0].std() + 0.1
    tables = [(everyone, np.ones(data.items)), (everyone, log_counts)]
    for tags, fewest in (
        (data.genres, 1),
        ([title_words(title) for title in data.titles], 2),
        ([title_eras(title) for title in data.titles], 2),
    ):
        names, table = tag_features(tags, fewest)
        if names:
            tables.append((table, np.maximum(table.sum(axis=1), 1) ** -0.5))
    return tables
