"""What one API worker holds, and where each piece of work runs.

The event loop does only work that takes microseconds. The database is reached through batchers,
and heavy scoring goes to a few threads, so neither holds up the other requests.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from app.api.batcher import Batcher
from palate import limits
from palate.errors import Unavailable
from palate.schemas import ListFilters, ListOptions, Pair, Visitor
from palate.scoring.scorer import Profile
from palate.serving.live import LiveModel
from palate.serving.recommender import Answer, Recommender
from palate.settings import Settings
from palate.store import open_database
from palate.store.engines import LOCK_WAIT_SECONDS
from palate.store.profiles import ProfileReader, ProfileRow
from palate.store.ratings import store_requests

_Result = TypeVar("_Result")
_READ_PATIENCE = 3
_HEAVY_PROFILE_CHARACTERS = 16_000
_NOBODY = ""


class Service:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.db = open_database(settings)
        self.live = LiveModel(self.db, settings, scratch / "models")
        self._reader = ProfileReader(self.db)
        self._heavy = ThreadPoolExecutor(4, "palate-score")
        self.writes = Batcher(partial(store_requests, self.db), LOCK_WAIT_SECONDS + 5, limits.BATCH)
        self._reads = Batcher(self._read_profiles, _READ_PATIENCE, 256)
        self._catch_ups = Batcher(_catch_up, LOCK_WAIT_SECONDS, 1_000)
        self._refreshes = Batcher(self._refresh, 120, 1_000)

    def close(self) -> None:
        self.live.stop()
        for batcher in (self.writes, self._reads, self._catch_ups, self._refreshes):
            batcher.close()
        self._heavy.shutdown(wait=False)
        self.db.close()

    async def refresh(self) -> None:
        """Load the live version now, without waiting for the next poll."""
        await self._refreshes.submit(None)

    async def check_ready(self) -> None:
        await self._reads.submit((_NOBODY, 0))
        if self.live.recommender is None:
            await self.refresh()
        if self.live.recommender is None and self.live.error:
            raise Unavailable(self.live.error)

    async def predict(self, user: str, item: str) -> Answer:
        recommender, profile = await self._current(user)
        return recommender.predict(user, profile, [item])[0]

    async def predict_many(self, pairs: list[Pair]) -> Answer:
        recommender, _ = await self._current(_NOBODY)
        return await self._aside(recommender.predict_pairs, self._reader, pairs)

    async def top(self, user: str, options: ListOptions) -> Answer:
        recommender, profile = await self._current(user)
        if recommender.is_light(options, profile):
            return recommender.top(user, profile, options)
        return await self._aside(recommender.top, user, profile, options)

    async def top_for_visitor(self, visitor: Visitor) -> Answer:
        recommender, _ = await self._current(_NOBODY)
        return await self._aside(recommender.top_for_visitor, visitor)

    async def similar(self, item: str, filters: ListFilters) -> Answer:
        recommender, profile = await self._current(_NOBODY)
        if recommender.is_light(filters, profile):
            return recommender.similar(item, filters)
        return await self._aside(recommender.similar, item, filters)

    async def _current(self, user: str) -> tuple[Recommender, Profile]:
        """The model, and this user, with every write that has been acknowledged."""
        recommender = self.live.recommender or await self._first_model()
        known_revision, known = recommender.remembered(user)
        catalogue_revision, row = await self._reads.submit((user, known_revision))
        if catalogue_revision > recommender.catalogue_revision:
            await self._catch_ups.submit((recommender, catalogue_revision))
        if row and row.ratings and len(row.ratings) > _HEAVY_PROFILE_CHARACTERS:
            fresh = await self._aside(recommender.profile, user, row, known_revision, known)
            return recommender, fresh
        return recommender, recommender.profile(user, row, known_revision, known)

    async def _first_model(self) -> Recommender:
        await self.check_ready()
        if self.live.recommender is None:
            raise Unavailable(
                "There is no model yet. Store some ratings, then POST /admin/train "
                "or run `palate train`."
            )
        return self.live.recommender

    async def _aside(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._heavy, work, *arguments)

    def _read_profiles(self, asked: list[tuple[str, int]]) -> list[tuple[int, ProfileRow | None]]:
        known: dict[str, int] = {}
        for user, revision in asked:
            # Two requests may hold different revisions of one user; then both get the whole row.
            known[user] = revision if known.get(user, revision) == revision else 0
        catalogue_revision, rows = self._reader.read(known)
        return [(catalogue_revision, rows.get(user)) for user, _ in asked]

    def _refresh(self, asked: list[None]) -> list[None]:
        self.live.refresh()
        return asked


def _catch_up(asked: list[tuple[Recommender, int]]) -> list[None]:
    for recommender, revision in asked:
        recommender.catch_up(revision)
    return [None] * len(asked)


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


Worker = Annotated[Service, Depends(_service)]
