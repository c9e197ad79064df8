"""Join a rating model and the pick model into the parts that are served."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from palate.artefacts.model import Model
from palate.kernels.compile import Floats, Ints, Longs
from palate.signals import picks as pick_signal
from palate.signals.groups import Grouping, Groups
from palate.signals.items import Items, genre_mark
from palate.signals.picks import PICKED_ITEM, PickModel, usual_norm
from palate.signals.rating import signal as rating_signal
from palate.signals.rating.model import RATED_ITEM, RatingModel
from palate.signals.trust import ratings_to_be_established
from palate_trainer.data.dataset import Dataset, Rows
from palate_trainer.data.grouping import membership
from palate_trainer.data.tags import tag_features
from palate_trainer.models.fit import RatingFit
from palate_trainer.numerics.product import product
from palate_trainer.numerics.regression import regress, votes
from palate_trainer.signals.content import Terms, fit_content
from palate_trainer.signals.flow import fit_flow
from palate_trainer.signals.picks import Picks
from palate_trainer.signals.sequence import fit_sequence
from palate_trainer.signals.site import fit_debuts, fit_site
from palate_trainer.signals.survey import fit_survey
from palate_trainer.signals.trends import fit_trends

_MOST_GENRES = 2_000
_GENRE_RIDGE = 3
_GROUP_RIDGE = 50
_SHORT_PROFILE_QUANTILE = 0.1


class _Layout(NamedTuple):
    """What all the parts must agree on."""

    items: Items
    order: Longs
    """The dataset's column for each served row."""
    genre_shares: sparse.csr_array
    unrated_genres: Sequence[Sequence[str]]
    groupings: list[Grouping]

    @property
    def groups(self) -> int:
        return sum(len(grouping.groups) for grouping in self.groupings)


def assemble(data: Dataset, fit: RatingFit, picks: Picks) -> Model:
    counts = data.pickers
    order = np.lexsort((-counts, -np.linalg.norm(picks.vectors, axis=1), counts == 0))
    rated = int(np.count_nonzero(counts))
    genres, members = tag_features(data.genres, most=_MOST_GENRES)
    unrated_genres = [data.genres[column] for column in order[rated:]]
    marks = np.array(list(map(genre_mark, unrated_genres)), np.int64)
    layout = _Layout(
        items=Items(data.item_keys[order].astype(np.int32), rated, genres, marks),
        order=order,
        genre_shares=sparse.diags_array(1 / np.maximum(members.sum(axis=1), 1)) @ members,
        unrated_genres=unrated_genres,
        groupings=fit.groupings,
    )
    model = Model(
        items=layout.items,
        groups=Groups(fit.groupings),
        rating=_rating_part(data, fit, layout) if data.size else _blank_rating(data, fit, layout),
        picks=_pick_part(data, picks, layout),
    )
    if picks.rank:
        _set_popularity(model, data, order[:rated])
    return model


def _rating_part(data: Dataset, fit: RatingFit, layout: _Layout) -> RatingModel:
    counts, width = data.by_item.counts, fit.items.shape[1]
    order, rated = layout.order, layout.items.rated_items
    items, new_item = np.zeros(data.items, RATED_ITEM), np.zeros(1, RATED_ITEM)
    items["offset"], items["count"] = fit.items[:, -1], data.trusted_counts
    items["precision"] = _or(fit.item_precision, np.ones(1))
    items["variance"] = _or(fit.item_variance, np.zeros(1))
    new_item["precision"] = np.median(items["precision"])
    new_item["variance"] = np.cov(fit.items[:, -1], aweights=votes(counts), bias=True)
    factors = fit.items[order]
    factors[:, -1] = 1
    prior_mean, by_user = _or(fit.prior_mean, np.zeros(width)), data.by_user.counts
    part = RatingModel(
        factors=factors,
        items=items[order],
        prior_mean=np.stack([prior_mean, prior_mean + _or(fit.typical_context, np.zeros(1))]),
        prior_precision=np.stack(
            [fit.prior_precision, _or(fit.precision_without_context, fit.prior_precision)]
        ),
        short_profile=float(np.quantile(by_user[by_user > 0], _SHORT_PROFILE_QUANTILE)),
        item_covariance=_or(fit.item_covariance, np.zeros((width, width))),
        prior_variances=_prior_variances(fit, factors, counts[order]),
        context=np.take(_or(fit.context, np.zeros((0, data.items, width))), order[:rated], 1),
        class_edges=fit.class_edges,
        group_effects=_or(fit.group_effects, np.zeros((layout.groups, width))),
        levels=data.levels.values,
        discrete=data.levels.discrete,
        cuts=fit.cuts,
        centre=fit.centre,
        unit=fit.unit,
        noise=fit.noise,
        calibration=fit.calibration,
        drift=np.empty(0),
        established=ratings_to_be_established(by_user),
        genre_effects=regress(layout.genre_shares, fit.items, counts, _GENRE_RIDGE),
        new_item=new_item,
    )
    unrated = np.flatnonzero(counts[order] == 0)
    if fit.item_variance is None:
        genres = [data.genres[column] for column in order[unrated]]
        estimates = rating_signal.estimate_from_genres(part, layout.items, genres)
        part.factors[unrated], part.items[unrated] = estimates
    else:
        part.items["precision"][unrated] = new_item["precision"]
    return part


def _blank_rating(data: Dataset, fit: RatingFit, layout: _Layout) -> RatingModel:
    """That of a single rating, without the level that would say what it was."""
    one = Rows(np.minimum(np.arange(data.users + 1), 1), np.zeros(1, np.int32), np.zeros(1, "f4"))
    part = _rating_part(replace(data, by_user=one), fit, layout)
    part.items["count"] = data.pickers[layout.order]
    return replace(part, levels=np.empty(0))


def _or(given: np.ndarray | None, default: np.ndarray) -> Floats:
    return np.ascontiguousarray(default if given is None else given, np.float32)


def _prior_variances(fit: RatingFit, factors: Floats, counts: Longs) -> Floats:
    if not len(fit.cuts):
        return np.zeros(0, np.float32)  # The other models' noise already covers this.
    moments = factors.T @ (factors * (counts / counts.sum())[:, None].astype("f4"))
    variances = np.linalg.eigvals(np.linalg.solve(fit.prior_precision, moments)).real
    return np.maximum(variances, 0).astype(np.float32)


def _pick_part(data: Dataset, picks: Picks, layout: _Layout) -> PickModel:
    counts, rated = data.pickers, layout.items.rated_items
    raters = int(np.count_nonzero(data.picked.counts))
    items, new_item = np.zeros(data.items, PICKED_ITEM), np.zeros(1, PICKED_ITEM)
    items["norm"], items["weight"] = np.linalg.norm(picks.vectors, axis=1), picks.weights
    new_item["popularity"], new_item["weight"] = 0.25 / raters, picks.weights.max()
    directions = picks.vectors / usual_norm(counts)[:, None].astype("f4")
    part = PickModel(
        vectors=picks.vectors[layout.order],
        items=items[layout.order],
        group_effects=_group_picks(data, picks, layout),
        genre_effects=regress(layout.genre_shares, directions, counts, _GENRE_RIDGE),
        new_item=new_item,
        users=raters,
        fold_in=picks.fold_in,
    )
    estimates = pick_signal.estimate_from_genres(part, layout.items, layout.unrated_genres)
    part.vectors[rated:], part.items[rated:] = estimates
    return part


def _group_picks(data: Dataset, picks: Picks, layout: _Layout) -> Floats:
    """How each group's picks differ from everyone's, for a member with the usual number."""
    if not layout.groups or not picks.rank:
        return np.zeros((layout.groups, picks.vectors.shape[1]), np.float32)
    counts = data.picked.counts
    users = product(data.picked, picks.vectors * picks.weights[:, None])
    users *= (counts[counts > 0].mean() / np.maximum(counts, 1))[:, None]
    members = membership(layout.groupings, data.picker_attributes)
    return regress(members, users, counts, _GROUP_RIDGE)[:-1]


def _set_popularity(model: Model, data: Dataset, rated: Longs) -> None:
    """Chosen so that popularity × P(like) for a stranger is the share of users who liked it."""
    rating = rating_signal.RatingSignal(model.rating, model.items, data.scale)
    items = model.picks.items[: len(rated)]
    chance = rating.predict(rating.stranger, np.arange(len(rated), dtype=np.int32))["like"]
    popularity = (data.likes[rated] + 0.5 * chance) / np.maximum(chance, 0.05) / model.picks.users
    items["popularity"] = popularity
    items["later_popularity"] = np.maximum.accumulate(popularity[::-1])[::-1]


def with_list_signals(model: Model, data: Dataset, terms: Terms) -> Model:
    """Add the signals that only the ranker listens to."""
    rows = row_of_column(model)
    site, (after, before) = fit_site(data, rows), fit_sequence(data, rows)
    trends, content = fit_trends(data, rows, site.established), fit_content(data, terms, rows)
    return replace(
        model,
        site=site,
        after=after,
        before=before,
        flow=fit_flow(after),
        content=content,
        trends=trends,
    )


def with_ready_rows(model: Model, data: Dataset) -> Model:
    """Add what the other ways to rank need."""
    rows = row_of_column(model)
    return replace(model, debuts=fit_debuts(data, rows), survey=fit_survey(data, rows))


def row_of_column(model: Model) -> Ints:
    return np.argsort(model.items.keys).astype(np.int32)
