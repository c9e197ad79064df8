"""The other libraries. Each rating peer gives (predictions, seconds spent fitting)."""

import os
import time
import warnings

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from palate_trainer.data.grouping import learn_groupings, membership
from palate_trainer.data.tags import tag_features

os.environ["TQDM_DISABLE"] = "1"
warnings.filterwarnings("ignore", module="myfm|implicit|cmfrec")


def timed(work, *arguments, **options):
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def fit_surprise(name, public, train):
    import surprise

    reader = surprise.Reader(rating_scale=(public.scale.low, public.scale.high))
    trainset = surprise.Dataset.load_from_df(train, reader).build_full_trainset()
    options = {"SVDpp": {"cache_ratings": True}, "BaselineOnly": {"verbose": False}}.get(name, {})
    np.random.seed(0)
    return timed(getattr(surprise, name)(**options).fit, trainset)


def surprise_peer(name):
    def predict(public, train, test):
        model, seconds = fit_surprise(name, public, train)
        pairs = zip(test.user, test.item, strict=True)
        return np.array([model.predict(user, item).est for user, item in pairs]), seconds

    return predict


def cmfrec(public, train, test, **settings):
    from cmfrec import CMF

    usual = {"k": 50, "lambda_": 15, "add_implicit_features": True, "w_implicit": 0.5, "niter": 15}
    frame = train.set_axis(["UserId", "ItemId", "Rating"], axis=1)
    model, seconds = timed(CMF(**(settings or usual), verbose=False).fit, frame)
    predicted = model.predict(test.user.to_numpy(), test.item.to_numpy())
    return np.nan_to_num(predicted, nan=train.rating.mean()), seconds


def myfm_peer(probit):
    def predict(public, train, test):
        import myfm

        rated = sparse.csr_array((np.ones(len(train)), (train.user, train.item)), public.shape)
        groupings = learn_groupings(public.attributes, None, prefer_paper=False)
        extras = membership(groupings, public.attributes), tag_features(public.genres)[1]
        sides, shapes = [], []
        for context, extra in zip((rated, rated.T), extras, strict=True):
            weights = sparse.diags_array(np.maximum(context.sum(axis=1), 1) ** -0.5)
            blocks = [sparse.eye_array(context.shape[0]), weights @ context, extra]
            sides.append(sparse.csr_matrix(sparse.hstack(blocks), dtype=float))
            shapes += [block.shape[1] for block in blocks if block.shape[1]]

        def relations(frame):
            pairs = zip((frame.user, frame.item), sides, strict=True)
            return [myfm.RelationBlock(rows.tolist(), side) for rows, side in pairs]

        rank = 32 if len(train) > 500_000 else 10
        options = {"X_rel": relations(train), "group_shapes": shapes, "n_iter": 200}
        options |= {"n_kept_samples": 195, "callback": lambda *_: (False, None)}
        if not probit:
            model, seconds = timed(
                myfm.MyFMRegressor(rank).fit, None, train.rating.to_numpy(), **options
            )
            return model.predict(None, relations(test)), seconds
        levels, values = pd.factorize(train.rating, sort=True)
        model, seconds = timed(myfm.MyFMOrderedProbit(rank).fit, None, levels, **options)
        return model.predict_proba(None, relations(test)) @ values.to_numpy(), seconds

    return predict


RATING_PEERS = {
    "Surprise baseline": surprise_peer("BaselineOnly"),
    "Surprise SVD": surprise_peer("SVD"),
    "Surprise SVD++": surprise_peer("SVDpp"),
    "cmfrec": cmfrec,
    "myFM": myfm_peer(probit=False),
    "myFM probit": myfm_peer(probit=True),
}


def ease(table, ridge):
    """As with `implicit_als`, gives a function from rows of the table, old or new, to scores."""
    active = np.argsort(-table.sum(axis=0))[:6_000]  # The inverse is cubic, and the rest are rare.
    gram = (table[:, active].T @ table[:, active]).toarray().astype("f4")
    inverse = linalg.inv(gram + ridge * np.eye(len(active), dtype="f4"))
    weights = inverse / -inverse.diagonal()
    np.fill_diagonal(weights, 0)

    def score(histories):
        scores = np.zeros(histories.shape, "f4")
        scores[:, active] = sparse.csr_array(histories[:, active], dtype="f4") @ weights
        return scores

    return score


def implicit_als(table, factors, ridge, alpha):
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(
        factors=factors, regularization=ridge, alpha=alpha, random_state=0
    )
    model.fit(sparse.csr_matrix(table), show_progress=False)

    def score(histories):
        rows = sparse.csr_matrix(histories, dtype="f4")
        return model.recalculate_user(np.arange(rows.shape[0]), rows) @ model.item_factors.T

    return score
