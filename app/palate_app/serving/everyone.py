"""Every stored user's list, from the live version, a few users at a time."""

import time
from collections.abc import Iterator
from typing import Any

from threadpoolctl import threadpool_limits

from palate.artefacts.model import Model
from palate.artefacts.store import ArtefactStore
from palate.contract.schemas import ListOptions
from palate.errors import Conflict
from palate.progress import Progress
from palate.settings import Settings
from palate.store import Database
from palate.store.profiles import ProfileReader
from palate.store.state import get_state
from palate.store.users import count_users, list_users
from palate.store.versions import get_version
from palate_app.serving.meter import Meter
from palate_app.serving.recommender import Recommender

_FIELDS = ("user", "rank", "item", "title", "score", "rating", "list_id")
_USERS_AT_A_TIME = 500


def lists_for_everyone(
    db: Database, settings: Settings, options: ListOptions, progress: Progress
) -> tuple[tuple[str, ...], Iterator[list[tuple[Any, ...]]]]:
    """The names of the columns, and blocks of rows."""
    state = get_state(db)
    if not state.live_version:
        raise Conflict("There is no model yet. Run `palate train`.")
    version = get_version(db, state.live_version)
    model = Model.from_artefact(ArtefactStore(settings).read(version.folder, version.checksum))
    meter = Meter(db)
    recommender = Recommender(db, ProfileReader(db), state.instance, version, model, 0, meter)
    options = recommender.catalogue.options.complete(options)
    if options.at is None:
        options.at = time.time()
    fields = _FIELDS + ("because", "why") * options.explain
    return fields, _blocks(db, recommender, meter, options, progress.part(0, 1, "Making lists"))


def _blocks(
    db: Database, recommender: Recommender, meter: Meter, options: ListOptions, progress: Progress
) -> Iterator[list[tuple[Any, ...]]]:
    cursor: str | None = "0"
    done, total = 0, count_users(db)
    with threadpool_limits(1):
        while cursor:
            page = list_users(db, int(cursor), _USERS_AT_A_TIME)
            profiles = recommender.profiles.current(user.id for user in page.users)
            lists = (recommender.top(user, profile, options) for user, profile in profiles.items())
            answers = (recommender.hand_out(made, options.scenario, None) for made in lists)
            yield [row for answer in answers for row in _rows(answer, options.offset)]
            meter.flush()
            cursor, done = page.next_cursor, done + len(profiles)
            progress(min(done / max(total, 1), 1))


def _rows(answer: dict[str, Any], offset: int) -> Iterator[tuple[Any, ...]]:
    for rank, entry in enumerate(answer["items"], offset + 1):
        row = answer["user"], rank, entry["item"], entry["title"], entry["score"], entry["rating"]
        reasons = (
            ([each["item"] for each in entry["because"]], entry["why"]) if "why" in entry else ()
        )
        yield *row, answer["list_id"], *reasons
