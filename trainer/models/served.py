"""Score a dataset's users through the same path as the API."""

import numpy as np

from palate.kernels.compile import Doubles, Ints
from palate.scoring.model import Model
from palate.scoring.scorer import Eligible, Profile, Scorer
from trainer.models.dataset import Dataset, Rows


class Served:
    """Users are folded in from their ratings in `data`. Items go by the dataset's columns."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.scorer = Scorer(model, data.scale)
        self._data = data
        self._row_of_column = np.argsort(model.item_keys).astype(np.int32)
        self._column_of_row = np.argsort(self._row_of_column).astype(np.int32)
        self._everything = Eligible.where(np.ones(data.items, bool))

    def profile(self, user: int) -> Profile:
        starts, columns, values = self._data.by_user
        own = slice(starts[user], starts[user + 1])
        rows = self._row_of_column[columns[own]]
        return self.scorer.fold_in(rows, values[own].astype(float), self._data.attributes[user])

    def predict(self, test: Rows) -> Doubles:
        """(rating, like probability) for each test rating."""
        out = np.empty((len(test.values), 2))
        rows = self._row_of_column[test.columns]
        for user in np.flatnonzero(test.counts).tolist():
            own = slice(test.starts[user], test.starts[user + 1])
            out[own] = self.scorer.predict(self.profile(user), rows[own])
        return out

    def top(self, user: int, count: int) -> Ints:
        return self._column_of_row[self.scorer.top(self.profile(user), self._everything, count)[0]]
