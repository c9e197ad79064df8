"""One model version's answers, in the shapes that the API sends."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from palate.activity import RATING
from palate.artefacts.model import Model
from palate.contract.admin import Version
from palate.contract.schemas import (
    ListFilters,
    ListOptions,
    Pair,
    SimilarOptions,
    Visitor,
)
from palate.errors import Conflict
from palate.kernels.compile import Ints, Records
from palate.list_ids import ListIds, day_of
from palate.lists.conditions import GENRE, Condition
from palate.lists.explain import explain
from palate.lists.path import make_list
from palate.lists.query import Query, Rules
from palate.lists.rankers import RANKERS
from palate.signals.history import NO_PAST, Past
from palate.signals.scorer import Scorer
from palate.signals.signal import Profile
from palate.store import Database
from palate.store.items import no_such_item
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate_app.serving.catalogue import Catalogue
from palate_app.serving.meter import Meter
from palate_app.serving.profiles import Profiles
from palate_app.serving.visitors import brings_history, with_visit

Answer = dict[str, Any]

_USERS_PER_QUERY = 100
_LIGHT_CATALOGUE = 50_000
_LIGHT_LIST = 100
_LIGHT_CONDITIONS = 500
_EVERY_RULE = Rules([(2, Condition("=", name=GENRE, values=("",)))], [(GENRE, 1)], 1, 1, 0.5)


class Made(NamedTuple):
    """A list that has not been counted yet."""

    answer: Answer
    rows: Ints
    items: list[Answer]


class Recommender:
    def __init__(
        self,
        db: Database,
        reader: ProfileReader,
        instance: str,
        version: Version,
        model: Model,
        cache_bytes: int,
        meter: Meter,
    ) -> None:
        self.version, state = version.version, get_state(db)
        self._meter, self._list_ids = meter, ListIds(state.list_key)
        self._scorer = scorer = Scorer(model, state.scale)
        self.catalogue = Catalogue(db, instance, version.data, scorer)
        self.profiles = Profiles(reader, scorer, self.catalogue, cache_bytes)
        self.update_new_items()
        # Load the kernels now, so that no request waits for them.
        someone = scorer.profile(Past.of_ratings(np.zeros(1, np.int32), np.ones(1)), None)
        for rank_by in RANKERS:
            query = Query(someone, 2, 0, rank_by, 0, 0.0, rules=_EVERY_RULE)
            explain(scorer, query, make_list(scorer, self.catalogue.shelves, query))

    def update_new_items(self) -> None:
        self.catalogue.update_new_items(
            lambda users: [each.history for each in self.profiles.current(users).values()]
        )

    def predict(
        self, user: str, profile: Profile, items: Sequence[str], at: float | None
    ) -> list[Answer]:
        self._require_ratings()
        row_of, unknown = self.catalogue.row_of_id, self._scorer.unknown_item
        rows = np.array([row_of.get(item, unknown) for item in items], np.int32)
        results = self._scorer.predict(profile, rows, _or_now(at)).tolist()
        basis = profile.basis
        if basis == "events":  # They change no predicted rating.
            basis = "attributes" if len(profile.rated.groups) else "popularity"
        return [
            {
                "user": user,
                "item": item,
                "rating": rating,
                "like_probability": like,
                "basis": basis,
                "model_version": self.version,
            }
            for item, (rating, like) in zip(items, results, strict=True)
        ]

    def predict_pairs(self, pairs: Sequence[Pair], at: float | None) -> Answer:
        items: dict[str, list[str]] = defaultdict(list)
        for pair in pairs:
            items[pair["user"]].append(pair["item"])
        users, answers = list(items), {}
        for first in range(0, len(users), _USERS_PER_QUERY):
            some = users[first : first + _USERS_PER_QUERY]
            for user, profile in self.profiles.current(some).items():
                answers[user] = iter(self.predict(user, profile, items[user], at))
        return {"predictions": [next(answers[pair["user"]]) for pair in pairs]}

    def is_light(self, options: ListFilters, profile: Profile) -> bool:
        """Whether a list takes well under a millisecond, and so may run on the event loop."""
        return (
            (self._scorer.size <= _LIGHT_CATALOGUE or not _scans(options))
            and options.n + options.offset <= _LIGHT_LIST
            and not (options.seen_as or options.candidates or options.diversity)
            and not brings_history(options)
            and sum(map(len, options.filter + options.boost)) <= _LIGHT_CONDITIONS
            and (profile.history.items <= 500 or not getattr(options, "explain", False))
        )

    def top(self, user: str | None, profile: Profile, options: ListOptions) -> Made:
        """The options' scenario has been filled in."""
        if options.rank_by == "rating":
            self._require_ratings()
        if brings_history(options):
            profile = self._with_visit(cast(Visitor, options))
        query = self._query(user, profile, options, options.rank_by)
        rows, scores, predicted = listed = make_list(self._scorer, self.catalogue.shelves, query)
        ids, titles = self.catalogue.ids, self.catalogue.titles
        predictions = (
            [(None, None)] * len(rows) if self._scorer.model.rating.is_blank else predicted.tolist()
        )
        items = [
            {
                "item": ids[row],
                "title": titles[row],
                "rating": rating,
                "score": score,
                "like_probability": like,
            }
            for row, score, (rating, like) in zip(
                rows.tolist(), scores.tolist(), predictions, strict=True
            )
        ]
        if options.explain:
            self._add_reasons(items, *explain(self._scorer, query, listed))
        return Made({"user": user, "basis": profile.basis}, rows, items)

    def _with_visit(self, visitor: Visitor) -> Profile:
        self._scorer.scale.check([given["rating"] for given in visitor.ratings])
        stored, attributes = self.profiles.past(visitor.user) if visitor.user else (NO_PAST, {})
        names = self.catalogue.row_of_id, self.catalogue.options.type_keys
        past = with_visit(stored, visitor, *names, _or_now(visitor.at))
        return self._scorer.profile(past, attributes | (visitor.attributes or {}))

    def similar(self, item: str, profile: Profile, options: SimilarOptions) -> Made:
        catalogue, query = self.catalogue, self._query(options.user, profile, options, options.kind)
        if (row := catalogue.row_of_id.get(item)) is None:
            raise no_such_item(item)
        query.similar_to = row
        rows, scores, _ = make_list(self._scorer, catalogue.shelves, query)
        items = [
            {"item": catalogue.ids[row], "title": catalogue.titles[row], "score": score}
            for row, score in zip(rows.tolist(), scores.tolist(), strict=True)
        ]
        return Made({"item": item}, rows, items)

    def hand_out(
        self, made: Made, scenario: str | None, arm: str | None, counts: bool = True
    ) -> Answer:
        answer, key = made.answer, (day_of(time.time()), scenario or "", self.version)
        if counts:
            self._meter.lists.append((self.catalogue, key, made.rows))
            answer["list_id"] = self._list_ids.issue(*key)
        answer["model_version"], answer["arm"], answer["items"] = self.version, arm, made.items
        return answer

    def _query(self, user: str | None, profile: Profile, given: ListFilters, rank_by: str) -> Query:
        catalogue, reader = self.catalogue, self.catalogue.options
        query = Query(profile, given.n, given.offset, rank_by, -1, _or_now(given.at), given.seen)
        query.conditions, query.rules = reader.conditions(given), reader.rules(given)
        if given.exclude:
            query.excluded = catalogue.rows_of(given.exclude)
        if given.candidates is not None:
            query.only = catalogue.rows_of(given.candidates)
        if given.seen_as:
            past = self.profiles.past(user)[0] if user else NO_PAST
            own = past.rows[past.kinds == reader.type_keys.get(given.seen_as.casefold(), -1)]
            query.only = own if query.only is None else np.intersect1d(own, query.only)
            query.seen = "only"
        return query

    def _add_reasons(self, items: list[Answer], reasons: Records, tags: list[list[str]]) -> None:
        ids, titles = self.catalogue.ids, self.catalogue.titles
        types = self.catalogue.options.names.types
        for item, why in zip(items, tags, strict=True):
            item["because"], item["why"] = [], why
        for place, row, kind, rating, contribution in reasons.tolist():
            items[place]["because"].append(
                {
                    "item": ids[row],
                    "title": titles[row],
                    "rating": rating if kind == RATING else None,
                    "type": types.get(kind),
                    "contribution": contribution,
                }
            )

    def _require_ratings(self) -> None:
        if self._scorer.model.rating.is_blank:
            raise Conflict(
                f"Version {self.version} was trained on events and no ratings, so it predicts no "
                "ratings. Ask for a list, or store ratings and train again."
            )


def _scans(options: ListFilters) -> bool:
    return bool(
        options.genre or options.filter or options.boost or options.max_per or options.explore
    )


def _or_now(at: float | None) -> float:
    return time.time() if at is None else at
