"""Walk on through a log from where a model's training ended, as a server would meet it."""

from collections import defaultdict

import numpy as np

from palate.activity import RATING
from palate.artefacts.model import Model
from palate.signals.history import History, Past
from palate.signals.new_items import MOST_FANS
from palate.signals.trust import trusted_totals
from palate_trainer.data.dataset import Dataset
from palate_trainer.served import Served

_LOOKS_AT_NEW_ITEMS = 60


class Replay(Served):
    """Nothing at or after `place` has happened yet. An item comes into view with its first row."""

    def __init__(self, model: Model, data: Dataset, first: int, end: int) -> None:
        super().__init__(model, data)
        log, rated_items = data.log, model.items.rated_items
        self.place = self._looked_at = first
        self.look_every = max((end - first) // _LOOKS_AT_NEW_ITEMS, 1)
        """A server, too, looks at its new items only now and then."""
        self.shelves.show(np.arange(rated_items, self.scorer.size, dtype=np.int32), False)
        coming = log.in_time[first:end]
        announced, self._arrivals = log.arrivals(coming)
        self._arrivals["item"] = self.row_of_column[self._arrivals["item"]]
        self._arrival_places, self._arrived = log.places[announced], 0
        self._of_new_items = coming[self.row_of_column[log.columns[coming]] >= rated_items]
        self._ratings_before = np.concatenate([[0], np.cumsum(log.kinds == RATING, dtype=np.int32)])

    def advance(self, place: int) -> None:
        self.place, arrived = place, int(self._arrival_places.searchsorted(np.int32(place)))
        if arrived > self._arrived:
            arrivals, self._arrived = self._arrivals[self._arrived : arrived], arrived
            self.scorer.trends.observe(arrivals, self.data.scale)
            self.shelves.show(arrivals["item"])
        if place >= self._looked_at + self.look_every:
            self._looked_at = place
            self._look_at_new_items()

    def past(self, user: int) -> Past:
        return self._past(slice(self.data.log.starts[user], self._end(user)))

    def _end(self, user: int) -> int:
        log = self.data.log
        first = log.starts[user]
        return int(
            first + log.places[first : log.starts[user + 1]].searchsorted(np.int32(self.place))
        )

    def _look_at_new_items(self) -> None:
        log, scorer = self.data.log, self.scorer
        rows = self._of_new_items[log.places[self._of_new_items] < self.place]
        users, items = log.users[rows], self.row_of_column[log.columns[rows]]
        if (is_rating := log.kinds[rows] == RATING).any():
            raters, index = np.unique(users[is_rating], return_inverse=True)
            ends = [self._end(user) for user in raters.tolist()]
            counts = self._ratings_before[ends] - self._ratings_before[log.starts[raters]]
            is_established = counts[index] >= scorer.model.rating.established
            given = np.ones(len(index)), log.ratings[rows[is_rating]]
            scorer.new_items.rate(trusted_totals(items[is_rating], is_established, *given))
        histories: dict[int, History] = {}
        fans: dict[int, list[History]] = defaultdict(list)
        for item in scorer.new_items.gaining_fans():
            for user in np.unique(users[items == item])[:MOST_FANS].tolist():
                if user not in histories:
                    histories[user] = scorer.history(self.past(user))
                fans[item].append(histories[user])
        scorer.new_items.set_fans(fans, scorer.model.site.established)
