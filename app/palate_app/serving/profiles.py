"""Users as of now. Nothing else knows that profiles are cached, or how they are kept true."""

import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import orjson
from cachetools import FIFOCache

from palate.activity import DISMISS, RATING, UNDATED
from palate.scale import Scale
from palate.signals.history import NO_PAST, Past
from palate.signals.scorer import Scorer
from palate.signals.signal import Profile
from palate.store.profiles import ProfileReader, ProfileRow
from palate.store.training import seconds_of
from palate_app.serving.catalogue import Catalogue

_ENTRY_BYTES = 2_500


class _Held(NamedTuple):
    """A profile, and all that it was made from."""

    profile: Profile
    revision: int
    scale: Scale
    edition: int | None
    """Of the new items, if the user has touched an item whose estimate can still change."""


class Profiles:
    def __init__(
        self, reader: ProfileReader, scorer: Scorer, catalogue: Catalogue, cache_bytes: int
    ) -> None:
        self._reader, self._scorer, self._catalogue = reader, scorer, catalogue
        self._cache = FIFOCache[str, _Held](cache_bytes, _bytes_held)
        self._storing = threading.Lock()

    def current(self, users: Iterable[str]) -> dict[str, Profile]:
        """These users with every acknowledged write. Afterwards the catalogue has them all too.

        One query checks the revisions that we hold, and brings histories only where they are stale.
        """
        held = {user: self._cache.get(user) for user in users}
        while True:
            scale = self._scorer.scale
            known = {u: h.revision if h and self._is_usable(h) else 0 for u, h in held.items()}
            moment, rows = self._reader.read(known)
            self._catalogue.catch_up(moment)
            if scale is self._scorer.scale:
                return {user: self._settle(user, rows.get(user), old) for user, old in held.items()}

    def past(self, user: str) -> tuple[Past, dict[str, Any]]:
        """What a profile is made of, read afresh: the user's history and attributes."""
        moment, rows = self._reader.read({user: 0})
        self._catalogue.catch_up(moment)
        return self._read(rows[user]) if rows else (NO_PAST, {})

    def _read(self, row: ProfileRow) -> tuple[Past, dict[str, Any]]:
        past = _past(row)
        past = past._replace(rows=self._catalogue.row_of_key[past.rows])
        return past, orjson.loads(row.attributes) if row.attributes else {}

    def _is_usable(self, held: _Held) -> bool:
        return held.scale is self._scorer.scale and held.edition in (
            None,
            self._scorer.new_items.edition,
        )

    def _settle(self, user: str, row: ProfileRow | None, held: _Held | None) -> Profile:
        if row is None:
            if held:
                with self._storing:
                    self._cache.pop(user, None)
            return self._scorer.stranger
        if held and not row.is_stale:
            return held.profile
        held = self._fold_in(row)
        if _bytes_held(held) <= self._cache.maxsize:
            with self._storing:
                self._cache[user] = held
        return held.profile

    def _fold_in(self, row: ProfileRow) -> _Held:
        edition, scale = self._scorer.new_items.edition, self._scorer.scale
        profile = self._scorer.profile(*self._read(row))
        rows = profile.history.touched["row"]
        uses_new_items = len(rows) and rows[-1] >= self._scorer.model.items.rated_items
        return _Held(profile, row.revision, scale, edition if uses_new_items else None)


def _past(row: ProfileRow) -> Past:
    """With item keys in place of rows."""
    keys, times, ratings = _numbers(row.ratings, float).reshape(3, -1)
    past = Past(keys.astype(np.int32), times, np.full(len(keys), RATING, np.int32), ratings)
    if not row.events:
        return past
    items, microseconds, kinds = _numbers(row.events, np.int64).reshape(3, -1)
    dismissed = _numbers(row.dismissed, np.int32)
    return Past(
        np.concatenate([past.rows, items, dismissed], dtype=np.int32),
        np.concatenate([past.times, seconds_of(microseconds), np.full(len(dismissed), UNDATED)]),
        np.concatenate([past.kinds, kinds, np.full(len(dismissed), DISMISS)], dtype=np.int32),
        np.concatenate([past.ratings, np.full(len(items) + len(dismissed), np.nan)]),
    )


def _numbers(joined: str | None, kind: type) -> np.ndarray:
    """As JSON, which is quicker than numpy's own reader."""
    found = orjson.loads(f"[{joined or ''}]")
    return np.fromiter(found, kind, len(found))


def _bytes_held(held: _Held) -> int:
    history, rated, _, rating, _, picks = held.profile
    arrays = *history[:3], *rated, rating.vector, picks.readings
    return _ENTRY_BYTES + sum(array.nbytes for array in arrays)
