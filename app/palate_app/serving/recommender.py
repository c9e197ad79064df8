"""One model version's answers, in the shapes that the API sends."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from palate.artefacts.model import Model
from palate.contract.schemas import ListFilters, ListOptions, Pair, Visitor
from palate.kernels.compile import Doubles, Longs
from palate.lists.explain import contributions
from palate.lists.path import make_list
from palate.lists.query import Query
from palate.lists.rankers import RANKERS
from palate.signals.history import History
from palate.signals.scorer import Profile, Scorer
from palate.store import Database
from palate.store.items import no_such_item
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate_app.serving.catalogue import Catalogue
from palate_app.serving.profiles import Profiles

Answer = dict[str, Any]

_REASONS = 3
_USERS_PER_QUERY = 100
_LIGHT_CATALOGUE = 50_000
_LIGHT_LIST = 100


class Recommender:
    def __init__(
        self,
        db: Database,
        reader: ProfileReader,
        instance: str,
        version: int,
        model: Model,
        cache_bytes: int,
    ) -> None:
        self.version = version
        self._scorer = scorer = Scorer(model, get_state(db).scale)
        self.catalogue = Catalogue(db, instance, scorer)
        self.profiles = Profiles(reader, scorer, self.catalogue, cache_bytes)
        # Load the kernels now, so that no request waits for them.
        for rank_by in RANKERS:
            make_list(scorer, self.catalogue.shelves, Query(scorer.stranger, 1, 0, rank_by, 0))

    def predict(self, user: str, profile: Profile, items: Sequence[str]) -> list[Answer]:
        row_of, unknown = self.catalogue.row_of_id, self._scorer.unknown_item
        rows = np.array([row_of.get(item, unknown) for item in items], np.int32)
        results = self._scorer.predict(profile, rows).tolist()
        return [
            {
                "user": user,
                "item": item,
                "rating": rating,
                "like_probability": like,
                "basis": profile.basis,
                "model_version": self.version,
            }
            for item, (rating, like) in zip(items, results, strict=True)
        ]

    def predict_pairs(self, pairs: Sequence[Pair]) -> Answer:
        items: dict[str, list[str]] = defaultdict(list)
        for pair in pairs:
            items[pair["user"]].append(pair["item"])
        users, answers = list(items), {}
        for first in range(0, len(users), _USERS_PER_QUERY):
            some = users[first : first + _USERS_PER_QUERY]
            for user, profile in self.profiles.current(some).items():
                answers[user] = iter(self.predict(user, profile, items[user]))
        return {"predictions": [next(answers[pair["user"]]) for pair in pairs]}

    def is_light(self, options: ListFilters, profile: Profile) -> bool:
        """Whether a list takes well under a millisecond, and so may run on the event loop."""
        return (
            self._scorer.size <= _LIGHT_CATALOGUE
            and options.n + options.offset <= _LIGHT_LIST
            and (len(profile.history.rows) <= 500 or not getattr(options, "explain", False))
        )

    def top(
        self,
        user: str | None,
        profile: Profile,
        options: ListOptions,
        candidates: Sequence[str] | None = None,
    ) -> Answer:
        query = self._query(profile, options, options.rank_by)
        if candidates is not None:
            query.only = self.catalogue.rows_of(candidates)
        rows, scores, predicted = listed = make_list(self._scorer, self.catalogue.shelves, query)
        ids, titles = self.catalogue.ids, self.catalogue.titles
        items = [
            {
                "item": ids[row],
                "title": titles[row],
                "rating": rating,
                "score": score,
                "like_probability": like,
            }
            for row, score, (rating, like) in zip(
                rows.tolist(), scores.tolist(), predicted.tolist(), strict=True
            )
        ]
        if options.explain:
            places, effects = contributions(self._scorer, query, listed)
            for item, effect in zip(items, effects, strict=True):
                item["because"] = self._reasons(profile.history, places, effect)
        return {"user": user, "basis": profile.basis, "model_version": self.version, "items": items}

    def top_for_visitor(self, visitor: Visitor) -> Answer:
        self._scorer.scale.check([given["rating"] for given in visitor.ratings])
        row_of = self.catalogue.row_of_id
        rated = {row_of.get(given["item"]): given["rating"] for given in visitor.ratings}
        rated.pop(None, None)
        rows, ratings = np.array(list(rated), np.int32), np.array(list(rated.values()))
        profile = self._scorer.profile(rows, ratings, visitor.attributes)
        return self.top(None, profile, visitor, visitor.candidates)

    def similar(self, item: str, filters: ListFilters) -> Answer:
        catalogue, query = self.catalogue, self._query(self._scorer.stranger, filters, "similarity")
        if (row := catalogue.row_of_id.get(item)) is None:
            raise no_such_item(item)
        query.similar_to = row
        rows, scores, _ = make_list(self._scorer, catalogue.shelves, query)
        items = [
            {"item": catalogue.ids[row], "title": catalogue.titles[row], "score": score}
            for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
        ]
        return {"item": item, "model_version": self.version, "items": items}

    def _query(self, profile: Profile, filters: ListFilters, rank_by: str) -> Query:
        query = Query(profile, filters.n, filters.offset, rank_by, genres=filters.genre)
        if filters.exclude:
            query.excluded = self.catalogue.rows_of(filters.exclude)
        return query

    def _reasons(self, history: History, places: Longs, effect: Doubles) -> list[Answer]:
        return [
            {
                "item": self.catalogue.ids[history.rows[places[j]]],
                "title": self.catalogue.titles[history.rows[places[j]]],
                "rating": float(history.ratings[places[j]]),
                "contribution": float(effect[j]),
            }
            for j in np.argsort(-effect)[:_REASONS]
            if effect[j] > 0
        ]
