"""Join a rating model and the pick model into the shape that is served."""

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats
from palate.scoring import model as columns
from palate.scoring.model import Model
from palate.scoring.new_items import from_genres, pick_size
from palate.scoring.ranking import LIKE
from palate.scoring.scorer import Scorer
from trainer.models.dataset import Dataset
from trainer.models.grouping import membership
from trainer.models.picks import Picks, pick_shares
from trainer.models.product import product
from trainer.models.regression import regress, votes
from trainer.models.tags import tag_features
from trainer.models.taste import Taste

_MOST_GENRES = 2_000
_GENRE_RIDGE = 3
_GROUP_RIDGE = 50
_SHORT_PROFILE_QUANTILE = 0.1


def assemble(data: Dataset, taste: Taste, picks: Picks) -> Model:
    counts = data.by_item.counts
    lengths = np.linalg.norm(picks.vectors, axis=1)
    order = np.lexsort((-counts, -lengths, counts == 0))
    rated, width = np.count_nonzero(counts), taste.items.shape[1]
    by_rater = data.by_user.counts[data.by_user.counts > 0]
    raters = len(by_rater)

    traits = np.zeros((data.items, 8), np.float32)
    traits[:, columns.OFFSET] = taste.items[:, -1]
    traits[:, columns.PRECISION] = _or(taste.item_precision, np.ones(1))
    traits[:, columns.VARIANCE] = _or(taste.item_variance, np.zeros(1))
    traits[:, columns.COUNT] = counts
    traits[:, columns.PICK_NORM] = lengths
    traits[:, columns.PICK_WEIGHT] = picks.weights
    design = taste.items[order]
    design[:, -1] = 1

    genres, shares = tag_features(data.genres, most=_MOST_GENRES)
    shares = sparse.diags_array(1 / np.maximum(shares.sum(axis=1), 1)) @ shares
    genre_taste = regress(shares, taste.items, counts, _GENRE_RIDGE)
    new_item = np.zeros(8, np.float32)
    new_item[columns.PRECISION] = np.median(traits[:, columns.PRECISION])
    new_item[columns.VARIANCE] = np.cov(taste.items[:, -1], aweights=votes(counts), bias=True)
    new_item[columns.POPULARITY] = 0.25 / raters
    new_item[columns.PICK_WEIGHT] = picks.weights.max()

    prior_mean = _or(taste.prior_mean, np.zeros(width))
    groups = sum(len(grouping.groups) for grouping in taste.groupings)
    model = Model(
        item_keys=data.item_keys[order].astype(np.int32),
        taste=design,
        traits=traits[order],
        picks=picks.vectors[order],
        prior_mean=np.stack([prior_mean, prior_mean + _or(taste.typical_context, np.zeros(1))]),
        prior_precision=np.stack(
            [taste.prior_precision, _or(taste.precision_without_context, taste.prior_precision)]
        ),
        blur=_or(taste.blur, np.zeros((width, width))),
        spread=_spread(taste, design, counts[order]),
        context=np.take(_or(taste.context, np.zeros((0, data.items, width))), order[:rated], 1),
        class_edges=taste.class_edges,
        group_taste=_or(taste.group_effects, np.zeros((groups, width))),
        group_picks=_group_picks(data, taste, picks, groups),
        levels=data.levels.values,
        cuts=taste.cuts,
        genre_taste=genre_taste,
        genre_picks=regress(
            shares, picks.vectors / pick_size(counts)[:, None].astype("f4"), counts, _GENRE_RIDGE
        ),
        new_item_traits=new_item,
        groupings=taste.groupings,
        genres=genres,
        centre=taste.centre,
        unit=taste.unit,
        noise=taste.noise,
        discrete=data.levels.discrete,
        short_profile=float(np.quantile(by_rater, _SHORT_PROFILE_QUANTILE)),
        rated_items=int(rated),
        users=raters,
    )
    _estimate_unrated(model, data, taste, order[rated:])
    if picks.rank:
        _set_popularity(model, data, order[:rated])
    return model


def _or(given: np.ndarray | None, default: np.ndarray) -> Floats:
    return np.ascontiguousarray(default if given is None else given, np.float32)


def _spread(taste: Taste, design: Floats, counts: np.ndarray) -> Floats:
    if not len(taste.cuts):
        return np.zeros(0, np.float32)  # The other models' noise already covers this.
    moments = design.T @ (design * (counts / counts.sum())[:, None].astype("f4"))
    variances = np.linalg.eigvals(np.linalg.solve(taste.prior_precision, moments)).real
    return np.maximum(variances, 0).astype(np.float32)


def _group_picks(data: Dataset, taste: Taste, picks: Picks, groups: int) -> Floats:
    """How each group's picks differ from everyone's, for a member with the usual number."""
    if not groups or not picks.rank:
        return np.zeros((groups, picks.vectors.shape[1]), np.float32)
    counts = data.by_user.counts
    shares = pick_shares(data, data.by_user)
    users = product(shares, picks.vectors * picks.weights[:, None])
    users *= (counts[counts > 0].mean() / np.maximum(counts, 1))[:, None]
    members = membership(taste.groupings, data.rater_attributes)
    return regress(members, users, counts, _GROUP_RIDGE)[:-1]


def _estimate_unrated(model: Model, data: Dataset, taste: Taste, unrated: np.ndarray) -> None:
    rows = slice(model.rated_items, None)
    guess, traits, model.picks[rows] = from_genres(model, [data.genres[i] for i in unrated])
    if taste.item_variance is None:
        model.taste[rows] = guess
    else:
        own = [columns.OFFSET, columns.VARIANCE]
        traits[:, own] = model.traits[rows, own]
    model.traits[rows] = traits


def _set_popularity(model: Model, data: Dataset, rated: np.ndarray) -> None:
    """Chosen so that popularity × P(like) for a stranger is the share of users who liked it."""
    by_user = data.by_user
    liked = by_user.columns[by_user.values > np.float32(data.scale.threshold)]
    likes = np.bincount(liked, minlength=data.items)[rated]
    scorer = Scorer(model, data.scale)
    chance = scorer.predict(scorer.stranger, np.arange(len(rated), dtype=np.int32))[:, LIKE]
    popularity = (likes + 0.5 * chance) / np.maximum(chance, 0.05) / model.users
    model.traits[: len(rated), columns.POPULARITY] = popularity
    model.traits[: len(rated), columns.LATER_POPULARITY] = np.maximum.accumulate(popularity[::-1])[
        ::-1
    ]
