"""What one API worker holds, and where each piece of work runs.

The event loop does only work that takes microseconds. The database is reached through batchers,
and heavy scoring goes to a few threads, so neither holds up the other requests.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request

from palate.contract import limits
from palate.contract.schemas import ListFilters, ListOptions, Pair, SimilarOptions
from palate.errors import Unavailable, overloaded
from palate.settings import Settings
from palate.signals.signal import Profile
from palate.store import open_database
from palate.store.engines import LOCK_WAIT_SECONDS
from palate.store.requests import Posted, store_requests
from palate.store.state import StoreReplaced
from palate_app.api.batcher import Batcher
from palate_app.api.metrics import Metrics
from palate_app.serving.live import LiveModel
from palate_app.serving.recommender import Answer, Made, Recommender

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
        self._queued: dict[object, float] = {}
        self._writes = Batcher(
            partial(store_requests, self.db), LOCK_WAIT_SECONDS + 5, limits.BATCH
        )
        self._reads = Batcher(self._read_users, _READ_PATIENCE, 256)
        self._arm_reads = Batcher(_read_for_arms, _READ_PATIENCE, 256)
        self._probes = Batcher(self._probe, _READ_PATIENCE, 10**6)
        self._refreshes = Batcher(self._refresh, 120, 1_000)

    def close(self) -> None:
        self._saving.cancel()
        self.live.stop()
        for batcher in (self._writes, self._reads, self._arm_reads, self._probes, self._refreshes):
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

    async def watch(self, work: Awaitable[_Result]) -> _Result:
        """Give up once the database has stopped answering, however long the work may take."""
        try:
            async with asyncio.timeout(None) as deadline:
                watching = asyncio.create_task(self._expire_if_frozen(deadline))
                try:
                    return await work
                finally:
                    watching.cancel()
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Unavailable("The database has stopped answering. Try again.") from None

    async def _expire_if_frozen(self, deadline: asyncio.Timeout) -> None:
        silences = 0
        while silences < 2:
            await asyncio.sleep(1)
            try:
                await self._probes.submit(None)
                silences = 0
            except Unavailable:
                silences += 1
        deadline.reschedule(0)

    async def store(self, posted: Posted) -> Answer:
        size = len(posted.ratings) + len(posted.events)
        stored = await self._writes.submit(posted, size)
        return {"stored": stored, "ignored": size - stored}

    async def predict(self, user: str, item: str, at: float | None) -> Answer:
        recommender, profile = await self._current(user)
        return recommender.predict(user, profile, [item], at)[0]

    async def predict_many(self, pairs: list[Pair], at: float | None) -> Answer:
        while True:
            recommender, _ = await self._current(_NOBODY)
            with suppress(StoreReplaced):
                return await self._aside(recommender.predict_pairs, pairs, at)

    async def top(self, user: str | None, options: ListOptions, counts: bool = True) -> Answer:
        """A list that does not count is in no report, and enters nobody in an experiment."""
        return await self._list(Recommender.top, user, user, options, counts)

    async def similar(self, item: str, options: SimilarOptions, counts: bool = True) -> Answer:
        return await self._list(Recommender.similar, item, options.user, options, counts)

    async def _list(
        self,
        make: Callable[..., Made],
        subject: str | None,
        user: str | None,
        given: ListFilters,
        counts: bool,
    ) -> Answer:
        asked = user or _NOBODY
        recommender, profile = await self._current(asked)
        reader, arms = recommender.catalogue.options, self.live.arms
        if (entry := reader.entry(user, given.scenario)) and entry.trains:
            # Nobody takes part until this worker can serve every arm.
            if not all((entry.experiment.salt, name) in arms for name in entry.trains):
                entry = None
            elif own := arms.get((entry.experiment.salt, entry.arm["name"])):
                recommender, profile = own, await self._arm_reads.submit((own, asked))
        options = reader.complete(given, entry)
        if recommender.is_light(options, profile):
            made = make(recommender, subject, profile, options)
        else:
            made = await self._aside(make, recommender, subject, profile, options)
        if entry and user and counts:
            now = time.time()
            since = now if options.at is None else options.at
            self.live.meter.entrants.append(
                ((entry.experiment.salt, user), (entry.place, since, now))
            )
        return recommender.hand_out(
            made, options.scenario, entry.arm["name"] if entry else None, counts
        )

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
        """What has waited long for a thread is refused, and so is what would wait behind it."""
        ticket, now = object(), time.monotonic()
        if now - next(iter(self._queued.values()), now) > limits.QUEUED_SECONDS:
            raise overloaded()
        self._queued[ticket] = now
        loop = asyncio.get_running_loop()

        def start() -> _Result:
            loop.call_soon_threadsafe(self._queued.pop, ticket, None)
            if time.monotonic() - now > 2 * limits.QUEUED_SECONDS:
                raise overloaded()
            return work(*arguments)

        try:
            return await loop.run_in_executor(self._heavy, start)
        finally:
            self._queued.pop(ticket, None)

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

    def _probe(self, asked: list[None]) -> list[None]:
        self.live.reader.read({})
        return asked

    def _refresh(self, asked: list[None]) -> list[None]:
        self.live.refresh()
        return asked


def _read_for_arms(asked: list[tuple[Recommender, str]]) -> list[Profile]:
    found = {
        recommender: recommender.profiles.current(user for own, user in asked if own is recommender)
        for recommender in dict(asked)
    }
    return [found[recommender][user] for recommender, user in asked]


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


CurrentService = Annotated[Service, Depends(_service)]
