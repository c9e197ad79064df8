"""Score a dataset's users through the same path as the API."""

import numpy as np

from palate.artefacts.model import Model
from palate.kernels.compile import Ints, Records
from palate.lists.eligible import Shelves
from palate.lists.path import make_list
from palate.lists.query import Query
from palate.signals.rating.predict import PREDICTION
from palate.signals.scorer import Profile, Scorer
from palate_trainer.data.dataset import Dataset, Rows


class Served:
    """Users are folded in from their ratings in `data`. Items go by the dataset's columns."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.scorer = Scorer(model, data.scale)
        self._data = data
        self._row_of_column = np.argsort(model.items.keys).astype(np.int32)
        self._column_of_row = np.argsort(self._row_of_column).astype(np.int32)
        self._shelves = Shelves(visible=data.items)

    def profile(self, user: int) -> Profile:
        starts, columns, values = self._data.by_user
        own = slice(starts[user], starts[user + 1])
        rows = self._row_of_column[columns[own]]
        return self.scorer.profile(rows, values[own], self._data.attributes[user])

    def predict(self, test: Rows) -> Records:
        """A PREDICTION for each test rating."""
        out = np.empty(len(test.values), PREDICTION)
        rows = self._row_of_column[test.columns]
        for user in np.flatnonzero(test.counts).tolist():
            own = slice(test.starts[user], test.starts[user + 1])
            out[own] = self.scorer.predict(self.profile(user), rows[own])
        return out

    def top(self, user: int, count: int) -> Ints:
        listed = make_list(self.scorer, self._shelves, Query(self.profile(user), count))
        return self._column_of_row[listed.rows]
