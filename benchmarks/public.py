"""The public rating sets, in file order, with their test folds."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from palate.scale import Scale
from palate_trainer.data.dataset import Dataset, Rows
from tests.support import read_source

SCALES = {
    "ml-100k": Scale(1, 5),
    "ml-1m": Scale(1, 5),
    "ml-latest-small": Scale(0.5, 5),
    "movietweetings": Scale(0, 10),
    "restaurants": Scale(0, 2),
}
RESTAURANT_FILES = {
    "rating_final.csv": {},
    "userprofile.csv": {"kind": "users"},
    "chefmozcuisine.csv": {"kind": "items"},
}


@dataclass
class PublicSet:
    """`ratings` has the columns user, item and rating. Users and items are numbered from 0."""

    name: str
    scale: Scale
    ratings: pd.DataFrame
    folds: np.ndarray
    attributes: list
    genres: list
    titles: list

    @property
    def shape(self):
        return len(self.attributes), len(self.genres)

    def split(self, fold):
        return self.ratings[self.folds != fold], self.ratings[self.folds == fold]

    def splits(self):
        """All five folds of ML-100K and of the tiny set; fold 0 of the others."""
        return [self.split(n) for n in range(5 if self.name in ("ml-100k", "restaurants") else 1)]

    def rows(self, frame):
        """`frame` as a sparse table. Its values then go by user, then item."""
        return Rows.of(sparse.csr_array((frame.rating, (frame.user, frame.item)), self.shape))

    def dataset(self, frame):
        keys = np.arange(self.shape[1], dtype=np.int32)
        return Dataset(
            self.rows(frame), self.scale, keys, self.attributes, self.genres, self.titles
        )


def folder(name):
    return Path(os.environ["PALATE_TEST_DATA"]) / name


@cache
def load(name):
    rows = {"ratings": [], "users": [], "items": []}
    for file, options in (RESTAURANT_FILES if name == "restaurants" else {"": {}}).items():
        for kind, found in read_source(folder(name) / file, **options).items():
            rows[kind] += found
    ratings = pd.DataFrame([row[:3] for row in rows["ratings"]], columns=["user", "item", "rating"])
    ratings["user"], users = pd.factorize(ratings.user)
    ratings["item"], items = pd.factorize(ratings.item)
    attributes = {user: own["attributes"] for user, own in rows["users"]}
    titles = dict.fromkeys(items) | {item: own["title"] for item, own in rows["items"]}
    genres = {item: own["genres"] for item, own in rows["items"]}
    count = len(ratings)
    shuffled = np.random.default_rng(0).permutation(count) % 5
    return PublicSet(
        name,
        SCALES[name],
        ratings,
        np.arange(count) // 20_000 if name == "ml-100k" else shuffled,
        [attributes.get(user, {}) for user in users],
        [genres.get(item, []) for item in titles],
        list(titles.values()),
    )
