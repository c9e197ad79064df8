"""Users as of now. Nothing else knows that profiles are cached, or how they are kept true."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import orjson
from cachetools import FIFOCache

from palate.scale import Scale
from palate.signals.scorer import Profile, Scorer
from palate.store.profiles import ProfileReader, ProfileRow
from palate_app.serving.catalogue import Catalogue

_ENTRY_BYTES = 1_500


class _Held(NamedTuple):
    """A profile, and all that it was made from."""

    profile: Profile
    revision: int
    scale: Scale
    edition: int | None
    """Of the new items, if the user has rated an item whose estimate can still change."""


class Profiles:
    def __init__(
        self, reader: ProfileReader, scorer: Scorer, catalogue: Catalogue, cache_bytes: int
    ) -> None:
        self._reader, self._scorer, self._catalogue = reader, scorer, catalogue
        self._cache = FIFOCache[str, _Held](cache_bytes, _bytes_held)
        self._storing = threading.Lock()

    def current(self, users: Iterable[str]) -> dict[str, Profile]:
        """These users with every acknowledged write. Afterwards the catalogue has them all too.

        One query checks the revisions that we hold, and brings ratings only where they are stale.
        """
        held = {user: self._cache.get(user) for user in users}
        while True:
            scale = self._scorer.scale
            known = {u: h.revision if h and self._is_usable(h) else 0 for u, h in held.items()}
            instance, catalogue_revision, rows = self._reader.read(known)
            self._catalogue.require_instance(instance)
            self._catalogue.catch_up(catalogue_revision)
            if scale is self._scorer.scale:
                return {user: self._settle(user, rows.get(user), old) for user, old in held.items()}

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
        keys, _, ratings = (row.ratings or "").partition(" ")
        profile = self._scorer.profile(
            self._catalogue.row_of_key[np.fromstring(keys, np.int32, sep=",")],
            np.fromstring(ratings, sep=","),
            orjson.loads(row.attributes) if row.attributes else None,
        )
        rated = profile.history.rows
        uses_new_items = len(rated) and rated[-1] >= self._scorer.model.items.rated_items
        return _Held(profile, row.revision, scale, edition if uses_new_items else None)


def _bytes_held(held: _Held) -> int:
    (rows, ratings, liked, _), _, rating, picks = held.profile
    history = rows.nbytes + ratings.nbytes + liked.nbytes
    return _ENTRY_BYTES + history + rating.vector.nbytes + picks.vector.nbytes
