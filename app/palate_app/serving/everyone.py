"""Every stored user's list, from the live version, in tasks that any process can take."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from threadpoolctl import threadpool_limits

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore
from palate.contract.schemas import ListOptions
from palate.errors import Conflict
from palate.settings import Settings
from palate.store import Database, open_database
from palate.store.names import get_names
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate.store.users import user_ids
from palate.store.versions import get_version
from palate_app.serving.meter import Meter
from palate_app.serving.options import OptionReader
from palate_app.serving.recommender import Recommender

_FIELDS = ("user", "rank", "item", "title", "score", "rating", "list_id")
USERS_IN_A_TASK = 1_000
_USERS_AT_A_TIME = 100


@dataclass(frozen=True)
class Order:
    settings: Settings
    instance: str
    version: int
    options: ListOptions

    def __hash__(self) -> int:
        return hash((self.instance, self.version))

    @property
    def fields(self) -> tuple[str, ...]:
        return _FIELDS + ("because", "why") * self.options.explain


def place_order(db: Database, settings: Settings, options: ListOptions) -> Order:
    state, reader = get_state(db), OptionReader(get_names(db))
    if not state.live_version:
        raise Conflict("There is no model yet. Run `palate train`.")
    options = reader.complete(options)
    reader.conditions(options)
    options.at = time.time() if options.at is None else options.at
    anywhere = settings.model_copy(update={"home": settings.home.resolve()})
    return Order(anywhere, state.instance, state.live_version, options)


@lru_cache(1)
def _loaded(order: Order) -> tuple[Database, Meter, Recommender]:
    db = open_database(order.settings)
    version, meter = get_version(db, order.version), Meter(db)
    model = Model.read(ArtefactStore(order.settings), version)
    return db, meter, Recommender(db, ProfileReader(db), order.instance, version, model, 0, meter)


def make_lists(order: Order, first_key: int, _run: object = None) -> list[tuple[Any, ...]]:
    """The rows for the users of one task."""
    (db, meter, recommender), options, rows = _loaded(order), order.options, list[Any]()
    users = user_ids(db, first_key, first_key + USERS_IN_A_TASK)
    with threadpool_limits(1):
        for at in range(0, len(users), _USERS_AT_A_TIME):
            for user, profile in recommender.profiles.current(
                users[at : at + _USERS_AT_A_TIME]
            ).items():
                made = recommender.top(user, profile, options)
                rows += _rows(recommender.hand_out(made, options.scenario, None), options.offset)
    meter.flush()
    return rows


def _rows(answer: dict[str, Any], offset: int) -> Iterator[tuple[Any, ...]]:
    for rank, entry in enumerate(answer["items"], offset + 1):
        row = answer["user"], rank, entry["item"], entry["title"], entry["score"], entry["rating"]
        reasons = (
            ([each["item"] for each in entry["because"]], entry["why"]) if "why" in entry else ()
        )
        yield *row, answer["list_id"], *reasons
