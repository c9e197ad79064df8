"""One model version's answers, in the shapes that the API sends."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from cachetools import FIFOCache

from palate.kernels.compile import Doubles, Ints
from palate.schemas import ListFilters, ListOptions, Pair, Visitor
from palate.scoring.explain import contributions
from palate.scoring.model import Model
from palate.scoring.scorer import NO_ROWS, Profile, Scorer
from palate.scoring.similar import similar
from palate.serving.catalogue import Catalogue
from palate.store import Database
from palate.store.items import items_changed_since, no_such_item
from palate.store.profiles import ProfileReader, ProfileRow
from palate.store.ratings import rating_totals
from palate.store.state import get_state

Answer = dict[str, Any]
_Remembered = tuple[int, Profile, int | None]
"""A user's revision, their profile, and the edition of any new items' estimates that it used."""

_REASONS = 3
_USERS_PER_QUERY = 100
_LIGHT_CATALOGUE = 50_000
_LIGHT_LIST = 100


class Recommender:
    def __init__(self, db: Database, version: int, model: Model, cache_bytes: int) -> None:
        self.version = version
        self.catalogue_revision = -1
        self._db = db
        self._scorer = Scorer(model, get_state(db).scale)
        self._catalogue = Catalogue(self._scorer)
        self._users = FIFOCache[str, _Remembered](cache_bytes, _bytes_held)
        self._storing, self._changing = threading.Lock(), threading.Lock()
        self._edition = self._estimated_at = 0
        self._totals: dict[int, tuple[int, float]] = {}
        self.catch_up(0)
        self.update_new_items()
        # Load the kernels now, so that no request waits for them.
        everything = self._catalogue.eligible([])
        self._scorer.top(self._scorer.stranger, everything, 1)
        similar(self._scorer, 0, everything, 1, NO_ROWS)

    def catch_up(self, revision: int) -> None:
        """Bring the catalogue and the scale up to at least this revision."""
        with self._changing:
            if revision <= self.catalogue_revision:
                return
            state, changed = items_changed_since(self._db, self.catalogue_revision)
            self._catalogue.apply(changed)
            self._scorer.set_ratings(self._totals)
            self._edition += 1
            if state.scale != self._scorer.scale:
                self._scorer.set_scale(state.scale)
                with self._storing:
                    self._users.clear()
            self.catalogue_revision = state.catalogue_revision

    def update_new_items(self) -> None:
        """Re-estimate the items that training saw no ratings of."""
        state = get_state(self._db)
        if state.revision == self._estimated_at:
            return
        self.catch_up(state.catalogue_revision)
        found = rating_totals(self._db, list(self._catalogue.unrated_keys))
        totals = {int(self._catalogue.row_of_key[key]): (count, mean) for key, count, mean in found}
        if totals != self._totals:
            with self._changing:
                self._totals = totals
                self._scorer.set_ratings(totals)
                self._edition += 1
        self._estimated_at = state.revision

    def remembered(self, user: str) -> tuple[int, Profile]:
        """The revision of this user that we hold, or 0, and their profile."""
        found = self._users.get(user)
        if found is None or found[2] not in (None, self._edition):
            return 0, self._scorer.stranger
        return found[0], found[1]

    def profile(self, user: str, row: ProfileRow | None, revision: int, held: Profile) -> Profile:
        """The user as the database has them in `row`, reusing what was remembered if it can."""
        if row is None:
            if revision:
                with self._storing:
                    self._users.pop(user, None)
            return self._scorer.stranger
        if row.revision == revision:
            return held
        edition, scale = self._edition, self._scorer.scale
        keys, _, ratings = (row.ratings or "").partition(" ")
        profile = self._scorer.fold_in(
            self._catalogue.row_of_key[np.fromstring(keys, np.int32, sep=",")],
            np.fromstring(ratings, sep=","),
            orjson.loads(row.attributes) if row.attributes else None,
        )
        uses_new_items = len(profile.rows) and profile.rows[-1] >= self._scorer.model.rated_items
        entry = (row.revision, profile, edition if uses_new_items else None)
        with self._storing:
            if _bytes_held(entry) <= self._users.maxsize and scale is self._scorer.scale:
                self._users[user] = entry
        return profile

    def predict(self, user: str, profile: Profile, items: Sequence[str]) -> list[Answer]:
        row_of, unknown = self._catalogue.row_of_id, self._scorer.unknown_item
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

    def predict_pairs(self, reader: ProfileReader, pairs: Sequence[Pair]) -> Answer:
        positions: dict[str, list[int]] = defaultdict(list)
        for position, pair in enumerate(pairs):
            positions[pair["user"]].append(position)
        users = list(positions)
        answers: list[Answer | None] = [None] * len(pairs)
        for first in range(0, len(users), _USERS_PER_QUERY):
            held = {user: self.remembered(user) for user in users[first : first + _USERS_PER_QUERY]}
            revision, rows = reader.read({user: known[0] for user, known in held.items()})
            self.catch_up(revision)
            for user, known in held.items():
                profile = self.profile(user, rows.get(user), *known)
                items = [pairs[position]["item"] for position in positions[user]]
                for position, answer in zip(
                    positions[user], self.predict(user, profile, items), strict=True
                ):
                    answers[position] = answer
        return {"predictions": answers}

    def is_light(self, options: ListFilters, profile: Profile) -> bool:
        """Whether a list takes well under a millisecond, and so may run on the event loop."""
        return (
            self._scorer.size <= _LIGHT_CATALOGUE
            and options.n + options.offset <= _LIGHT_LIST
            and (len(profile.rows) <= 500 or not getattr(options, "explain", False))
        )

    def top(
        self,
        user: str | None,
        profile: Profile,
        options: ListOptions,
        candidates: Sequence[str] | None = None,
    ) -> Answer:
        catalogue, by_rating = self._catalogue, options.rank_by == "rating"
        rows, results = self._scorer.top(
            profile,
            catalogue.eligible(options.genre, candidates),
            options.offset + options.n,
            by_rating,
            catalogue.rows_of(options.exclude) if options.exclude else NO_ROWS,
        )
        if options.offset:
            rows, results = rows[options.offset :], results[options.offset :]
        ids, titles = catalogue.ids, catalogue.titles
        items = [
            {
                "item": ids[row],
                "title": titles[row],
                "rating": rating,
                "score": score,
                "like_probability": like,
            }
            for row, (rating, like, score) in zip(rows.tolist(), results.tolist(), strict=True)
        ]
        if options.explain:
            effects = contributions(self._scorer, profile, rows, results, by_rating)
            for item, effect in zip(items, effects, strict=True):
                item["because"] = self._reasons(profile, effect)
        return {"user": user, "basis": profile.basis, "model_version": self.version, "items": items}

    def top_for_visitor(self, visitor: Visitor) -> Answer:
        self._scorer.scale.check([given["rating"] for given in visitor.ratings])
        row_of = self._catalogue.row_of_id
        rated = {row_of.get(given["item"]): given["rating"] for given in visitor.ratings}
        rated.pop(None, None)
        rows: Ints = np.array(list(rated), np.int32)
        profile = self._scorer.fold_in(rows, np.array(list(rated.values())), visitor.attributes)
        return self.top(None, profile, visitor, visitor.candidates)

    def similar(self, item: str, filters: ListFilters) -> Answer:
        catalogue = self._catalogue
        if (row := catalogue.row_of_id.get(item)) is None:
            raise no_such_item(item)
        rows, scores = similar(
            self._scorer,
            row,
            catalogue.eligible(filters.genre),
            filters.offset + filters.n,
            catalogue.rows_of(filters.exclude),
        )
        found = zip(rows[filters.offset :].tolist(), scores[filters.offset :].tolist(), strict=True)
        items = [
            {"item": catalogue.ids[row], "title": catalogue.titles[row], "score": score}
            for row, score in found
        ]
        return {"item": item, "model_version": self.version, "items": items}

    def _reasons(self, profile: Profile, effect: Doubles) -> list[Answer]:
        return [
            {
                "item": self._catalogue.ids[profile.rows[j]],
                "title": self._catalogue.titles[profile.rows[j]],
                "rating": float(profile.ratings[j]),
                "contribution": float(effect[j]),
            }
            for j in np.argsort(-effect)[:_REASONS]
            if effect[j] > 0
        ]


def _bytes_held(entry: _Remembered) -> int:
    profile = entry[1]
    return 1_000 + profile.rows.nbytes + profile.ratings.nbytes + profile.vector.nbytes
