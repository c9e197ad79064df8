"""What one API worker holds, and where each piece of work runs.

The event loop does only work that takes microseconds. The database is reached through batchers,
and heavy scoring goes to a few threads, so neither holds up the other requests.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from palate.contract import limits
from palate.contract.schemas import ListFilters, ListOptions, Pair, SimilarOptions, Visitor
from palate.errors import Unavailable
from palate.settings import Settings
from palate.signals.signal import Profile
from palate.store import open_database
from palate.store.engines import LOCK_WAIT_SECONDS
from palate.store.events import EventRow
from palate.store.ratings import RatingRow
from palate.store.requests import store_requests
from palate.store.state import StoreReplaced
from palate_app.api.batcher import Batcher
from palate_app.api.metrics import Metrics
from palate_app.serving.live import LiveModel
from palate_app.serving.recommender import Answer, Recommender

_Result = TypeVar("_Result")
_READ_PATIENCE = 3
_NOBODY = ""


class Service:
    def __init__(self, settings: Settings, scratch: Path) -> None:
        self.db = open_database(settings)
        self.db.engines.erase_deleted()  # A server that was killed may have owed this.
        self.live = LiveModel(self.db, settings, scratch)
        self.metrics = Metrics(scratch)
        self._saving = asyncio.create_task(self.metrics.keep_saved())
        self._heavy = ThreadPoolExecutor(4, "palate-score")
        self._writes = Batcher(
            partial(store_requests, self.db), LOCK_WAIT_SECONDS + 5, limits.BATCH
        )
        self._reads = Batcher(self._read_users, _READ_PATIENCE, 256)
        self._refreshes = Batcher(self._refresh, 120, 1_000)

    def close(self) -> None:
        self._saving.cancel()
        self.live.stop()
        for batcher in (self._writes, self._reads, self._refreshes):
            batcher.close()
        self._heavy.shutdown(cancel_futures=True)
        self.db.close()

    async def refresh(self) -> None:
        """Load the live version now, without waiting for the next poll."""
        await self._refreshes.submit(None)

    async def check_ready(self) -> None:
        await self._reads.submit(_NOBODY)
        if self.live.recommender is None:
            await self.refresh()
        if self.live.recommender is None and self.live.error:
            raise Unavailable(self.live.error)

    async def store(self, rows: list[RatingRow] | list[EventRow]) -> Answer:
        stored = await self._writes.submit(rows, len(rows))
        return {"stored": stored, "ignored": len(rows) - stored}

    async def predict(self, user: str, item: str, at: float | None) -> Answer:
        recommender, profile = await self._current(user)
        return recommender.predict(user, profile, [item], at)[0]

    async def predict_many(self, pairs: list[Pair], at: float | None) -> Answer:
        while True:
            recommender, _ = await self._current(_NOBODY)
            with suppress(StoreReplaced):
                return await self._aside(recommender.predict_pairs, pairs, at)

    async def top(self, user: str | None, options: ListOptions) -> Answer:
        return await self._list(Recommender.top, user, user, options)

    async def similar(self, item: str, options: SimilarOptions) -> Answer:
        return await self._list(Recommender.similar, item, options.user, options)

    async def top_for_visitor(self, visitor: Visitor) -> Answer:
        if not (visitor.ratings or visitor.events or visitor.attributes):
            return await self.top(visitor.user, visitor)
        recommender, _ = await self._current(_NOBODY)
        visitor = recommender.catalogue.options.complete(visitor)
        return await self._aside(recommender.top_for_visitor, visitor)

    async def _list(
        self, make: Callable[..., Answer], subject: str | None, user: str | None, given: ListFilters
    ) -> Answer:
        recommender, profile = await self._current(user or _NOBODY)
        options = recommender.catalogue.options.complete(given)
        if recommender.is_light(options, profile):
            return make(recommender, subject, profile, options)
        return await self._aside(make, recommender, subject, profile, options)

    async def _current(self, user: str) -> tuple[Recommender, Profile]:
        """The model, and this user, with every write that has been acknowledged."""
        while (found := await self._reads.submit(user)) is None:
            await self._first_model()
        return found

    async def _first_model(self) -> None:
        await self.check_ready()
        if self.live.recommender is None:
            raise Unavailable(
                "There is no model yet. Store some ratings or events, then POST /admin/train "
                "or run `palate train`."
            )

    async def _aside(self, work: Callable[..., _Result], *arguments: Any) -> _Result:
        return await asyncio.get_running_loop().run_in_executor(self._heavy, work, *arguments)

    def _read_users(self, users: list[str]) -> list[tuple[Recommender, Profile] | None]:
        if (recommender := self.live.recommender) is None:
            self.live.reader.read({})  # A database that is away is the first thing to report.
            return [None] * len(users)
        try:
            profiles = recommender.profiles.current(users)
        except StoreReplaced:
            self.live.forget(recommender)
            return [None] * len(users)
        return [(recommender, profiles[user]) for user in users]

    def _refresh(self, asked: list[None]) -> list[None]:
        self.live.refresh()
        return asked


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
