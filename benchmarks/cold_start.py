"""Users and items that training has not seen, and what metadata does for them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.lists import most_liked, ndcg
from benchmarks.public import load
from benchmarks.service import list_from, predictions, trained_server
from palate_trainer.numerics.measures import rmse


def error_of(data, *tests):
    with trained_server(data) as (client, _):
        return [rmse(predictions(client, test)[:, 0], test.rating) for test in tests]


def new_users(public):
    """A tenth of the users arrive after training, and post their ratings a few at a time."""
    ratings = public.ratings.sample(frac=1, random_state=0)
    is_new, order = ratings.user % 10 == 0, ratings.groupby("user").cumcount()
    old, test = ratings[~is_new], ratings[is_new & (order >= 20)]
    rows = []
    with trained_server(public.dataset(old)) as (client, _):
        for count in (0, 3, 10, 20):
            given = ratings[is_new & (order < count)]
            client.rate_many(given.to_dict("records"))
            known = pd.concat([old, given])
            measures = [
                rmse(predictions(client, test)[:, 0], test.rating),
                *error_of(public.dataset(known), test),
                ndcg(public, test, list_from(client)),
                ndcg(public, test, most_liked(public, known)),
            ]
            rows.append([public.name, count, *(f"{value:.4f}" for value in measures)])
    return rows


def metadata(public):
    train, test = public.split(0)
    no_user, no_item = (public.ratings[side] % 10 == 0 for side in ("user", "item"))
    cold = [public.ratings[no_user & ~no_item], public.ratings[no_item & ~no_user]]
    rng = np.random.default_rng(0)
    fields = {name: getattr(public, name) for name in ("attributes", "genres", "titles")}
    variants = {
        "Real": fields,
        "None": {name: [type(given[0])()] * len(given) for name, given in fields.items()},
        "Shuffled": {
            n: [given[k] for k in rng.permutation(len(given))] for n, given in fields.items()
        },
    }
    for name, given in variants.items():
        variant = replace(public, **given)
        errors = error_of(variant.dataset(train), test)
        errors += error_of(variant.dataset(public.ratings[~no_user & ~no_item]), *cold)
        yield [name, *(f"{error:.4f}" for error in errors)]


def run():
    header = [
        "Set",
        "Ratings",
        "RMSE, folded in",
        "RMSE, retrained",
        "nDCG@10",
        "nDCG@10, most liked",
    ]
    yield "new users", [header, *new_users(load("ml-100k")), *new_users(load("ml-1m"))]
    header = ["Metadata, ML-1M", "Usual split", "Users with no ratings", "Items with no ratings"]
    yield "metadata", [header, *metadata(load("ml-1m"))]
