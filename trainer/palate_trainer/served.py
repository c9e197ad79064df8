"""Score a dataset's users through the same path as the API."""

import numpy as np

from palate.activity import DISMISS, LATEST_EVENTS
from palate.artefacts.model import Model
from palate.kernels.compile import Records
from palate.lists.path import find_eligible
from palate.lists.pool import gather
from palate.lists.query import Pool, Query
from palate.lists.shelves import Shelves
from palate.signals.history import Past, Rated
from palate.signals.rating.predict import PREDICTION
from palate.signals.scorer import Scorer
from palate.signals.signal import Profile
from palate_trainer.data.dataset import Dataset, Rows


class Served:
    """Users are read from `data`. Items go by the dataset's columns."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.scorer, self.data = Scorer(model, data.scale), data
        keys, self.row_of_column = model.items.keys, np.full(data.items, -1, np.int32)
        columns = data.item_keys.searchsorted(keys).clip(max=data.items - 1)
        is_kept = data.item_keys[columns] == keys
        self.row_of_column[columns[is_kept]] = np.flatnonzero(is_kept)
        # A model from an earlier training lacks the items that have come since.
        if later := np.flatnonzero(self.row_of_column < 0).tolist():
            rows = self.scorer.new_items.add([data.genres[column] for column in later])
            self.row_of_column[later] = rows
            self.scorer.content.set_terms(dict(zip(rows, map(data.terms_of, later), strict=True)))
        self.shelves = Shelves(visible=self.scorer.size)
        self.shelves.show(np.arange(self.scorer.size, dtype=np.int32), False)
        self.shelves.show(self.row_of_column)

    def past(self, user: int) -> Past:
        return self._past(slice(*self.data.log.starts[user : user + 2]))

    def _past(self, own: slice) -> Past:
        log = self.data.log
        past = Past(
            self.row_of_column[log.columns[own]], log.times[own], log.kinds[own], log.ratings[own]
        )
        if len(past.rows) <= LATEST_EVENTS:
            return past
        is_event = past.kinds >= DISMISS
        is_read = (past.kinds <= DISMISS) | (np.cumsum(is_event[::-1])[::-1] <= LATEST_EVENTS)
        return past.take(is_read)

    def profile(self, user: int) -> Profile:
        return self.scorer.profile(self.past(user), self.data.attributes[user])

    def predict(self, test: Rows) -> Records:
        """A PREDICTION for each test rating, long after the user's last."""
        scorer, (starts, columns, ratings) = self.scorer, self.data.by_user
        out, wanted = np.empty(len(test.values), PREDICTION), self.row_of_column[test.columns]
        for user in np.flatnonzero(test.counts).tolist():
            own, tested = slice(*starts[user : user + 2]), slice(*test.starts[user : user + 2])
            order = (rows := self.row_of_column[columns[own]]).argsort()
            groups = scorer.groups(self.data.attributes[user])
            factors = scorer.rating.read(
                Rated(rows[order], ratings[own][order].astype(float), groups)
            )
            out[tested] = scorer.rating.predict(factors, wanted[tested])
        return out

    def pool(self, query: Query) -> Pool:
        return gather(self.scorer, query, find_eligible(self.scorer, self.shelves, query))
