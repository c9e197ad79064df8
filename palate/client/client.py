"""A method for each route."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack
from urllib.parse import quote

import httpx
import orjson
from pydantic import BaseModel, TypeAdapter

from ..contract import admin, limits, measuring, schemas
from ..contract.fields import Id
from .options import AnyId, SavedOptions, SimilarOptions, Time, TopOptions
from .transport import connect, request

_Answer = TypeVar("_Answer", bound=BaseModel)
_Page = TypeVar("_Page", bound=schemas.Page)
_id = TypeAdapter[str](Id).validate_python
_FILE_TIMEOUT = 3600
_IDS_IN_A_URL = 100
_DESCRIBED_AT_A_TIME = 500


class ApiError(Exception):
    """The server refused a request, or a job did not succeed."""

    def __init__(self, status: int, detail: str, errors: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(detail)
        self.status, self.detail, self.errors = status, detail, errors


class Client:
    """`key` defaults to PALATE_ADMIN_KEY or PALATE_API_KEY. Network faults are httpx's errors."""

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, timeout: float = 30
    ) -> None:
        key = key or os.environ.get("PALATE_ADMIN_KEY") or os.environ.get("PALATE_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._http = connect(url, headers, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def rate(
        self,
        user: AnyId,
        item: AnyId,
        rating: float,
        timestamp: Time = None,
        list_id: str | None = None,
    ) -> schemas.WriteCounts:
        return self.rate_many(
            [
                {"user": user, "item": item, "rating": rating}
                | _given(timestamp=timestamp, list_id=list_id)
            ]
        )

    def rate_many(self, ratings: Iterable[Mapping[str, Any]]) -> schemas.WriteCounts:
        """Any number of {user, item, rating, timestamp?}. Each 10,000 are all or nothing."""
        return self._write("/ratings", ratings)

    def ratings(self, user: AnyId) -> Iterator[schemas.StoredRating]:
        for page in self._pages(schemas.RatingPage, "/user/ratings", id=_id(user)):
            yield from page.ratings

    def delete_rating(self, user: AnyId, item: AnyId) -> None:
        self._send("DELETE", "/user/ratings", id=_id(user), item=_id(item))

    def track(
        self,
        user: AnyId,
        item: AnyId,
        type: str,
        timestamp: Time = None,
        value: float | None = None,
        list_id: str | None = None,
    ) -> schemas.WriteCounts:
        event = {"user": user, "item": item, "type": type, "timestamp": timestamp, "value": value}
        return self.track_many([event | {"list_id": list_id}])

    def track_many(self, events: Iterable[Mapping[str, Any]]) -> schemas.WriteCounts:
        """Any number of {user, item, type, timestamp?, value?, list_id?}.

        Those without a time are stamped here, so that sending them again stores nothing twice.
        """
        now = time.time()
        stamped = ({**e, "timestamp": now} if e.get("timestamp") is None else {**e} for e in events)
        return self._write("/events", stamped)

    def events(
        self, user: AnyId, type: str | None = None, item: AnyId | None = None
    ) -> Iterator[schemas.StoredEvent]:
        """Newest first."""
        for page in self._pages(
            schemas.EventPage, "/user/events", id=_id(user), type=type, item=item
        ):
            yield from page.events

    def delete_events(
        self, user: AnyId, type: str | None = None, item: AnyId | None = None
    ) -> None:
        self._send("DELETE", "/user/events", id=_id(user), type=type, item=item)

    def predict(self, user: AnyId, item: AnyId, at: Time = None) -> schemas.Prediction:
        return self._ask(schemas.Prediction, "GET", "/predict", user=user, item=item, at=at)

    def predict_many(
        self, pairs: Iterable[tuple[AnyId, AnyId]], at: Time = None
    ) -> list[schemas.Prediction]:
        """Any number of (user, item), answered in order."""
        batches = _batches({"user": user, "item": item} for user, item in pairs)
        answers = (
            self._ask(schemas.Predictions, "POST", "/predict", {"pairs": b, "at": at})
            for b in batches
        )
        return [prediction for answer in answers for prediction in answer.predictions]

    def top(
        self, user: AnyId | None = None, n: int | None = None, **options: Unpack[TopOptions]
    ) -> schemas.TopList:
        """Without a user, the list for a stranger."""
        given = _options(n, options)
        if "candidates" in given or len(given.get("exclude", ())) > _IDS_IN_A_URL:
            return self._ask(schemas.TopList, "POST", "/top", given | {"user": user})
        if user is None:
            return self._ask(schemas.TopList, "GET", "/top", **given)
        return self._ask(schemas.TopList, "GET", "/user/top", id=_id(user), **given)

    def top_for_visitor(
        self,
        ratings: Mapping[str, float] | Mapping[int, float] | Iterable[Mapping[str, Any]] = (),
        n: int | None = None,
        *,
        events: Iterable[Mapping[str, Any]] = (),
        attributes: Mapping[str, Any] | None = None,
        user: AnyId | None = None,
        **options: Unpack[TopOptions],
    ) -> schemas.TopList:
        """`ratings` maps item to rating, or lists {item, rating, timestamp?}. `events` lists
        {item, type, timestamp?}. With `user`, they are added to that stored user's."""
        if isinstance(ratings, Mapping):
            ratings = [{"item": item, "rating": rating} for item, rating in ratings.items()]
        history = {"ratings": list(ratings), "events": list(events), "attributes": attributes}
        return self._ask(
            schemas.TopList, "POST", "/top", _options(n, options) | history | {"user": user}
        )

    def similar(
        self, item: AnyId, n: int | None = None, **options: Unpack[SimilarOptions]
    ) -> schemas.SimilarList:
        given = _options(n, options)
        if given.get("candidates") == []:  # A URL cannot hold an empty list.
            given["candidates"] = [item]
        return self._ask(schemas.SimilarList, "GET", "/item/similar", id=_id(item), **given)

    def put_scenario(self, name: str, **options: Unpack[SavedOptions]) -> admin.Scenario:
        return self._ask(admin.Scenario, "PUT", _named("scenarios", name), _options(None, options))

    def scenarios(self) -> list[admin.Scenario]:
        return self._ask(admin.Scenarios, "GET", "/admin/scenarios").scenarios

    def delete_scenario(self, name: str) -> None:
        self._send("DELETE", _named("scenarios", name))

    def put_users(self, users: Iterable[Mapping[str, Any]]) -> schemas.WriteCounts:
        """Any number of {id, attributes}."""
        return self._write("/users", users, _DESCRIBED_AT_A_TIME)

    def merge(self, user: AnyId, visitor: AnyId) -> schemas.Merged:
        """Move the visitor's history into the user's account."""
        return self._ask(schemas.Merged, "POST", "/user/merge", {"from": visitor}, id=_id(user))

    def put_user(self, user: AnyId, attributes: Mapping[str, Any]) -> schemas.User:
        return self._ask(schemas.User, "PUT", "/user", {"attributes": attributes}, id=_id(user))

    def get_user(self, user: AnyId) -> schemas.User:
        return self._ask(schemas.User, "GET", "/user", id=_id(user))

    def delete_user(self, user: AnyId) -> None:
        self._send("DELETE", "/user", id=_id(user))

    def users(self) -> Iterator[schemas.User]:
        for page in self._pages(schemas.UserPage, "/users"):
            yield from page.users

    def put_item(
        self,
        item: AnyId,
        title: str | None = None,
        genres: Sequence[str] | None = None,
        hidden: bool | None = None,
        *,
        description: str | None = None,
        added_at: Time = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> schemas.Item:
        """A field left as None keeps its value. An attribute given as None is removed."""
        body = _given(title=title, genres=genres, hidden=hidden)
        body |= _given(description=description, added_at=added_at, attributes=attributes)
        return self._ask(schemas.Item, "PUT", "/item", body, id=_id(item))

    def put_items(self, items: Iterable[Mapping[str, Any]]) -> schemas.WriteCounts:
        """Any number of {id} with the fields of `put_item`."""
        return self._write("/items", items, _DESCRIBED_AT_A_TIME)

    def get_item(self, item: AnyId) -> schemas.Item:
        return self._ask(schemas.Item, "GET", "/item", id=_id(item))

    def delete_item(self, item: AnyId) -> None:
        self._send("DELETE", "/item", id=_id(item))

    def items(self, search: str | None = None) -> Iterator[schemas.Item]:
        for page in self._pages(schemas.ItemPage, "/items", q=search):
            yield from page.items

    def train(
        self,
        model: str | None = None,
        params: Mapping[str, Any] | None = None,
        *,
        evaluate: bool = True,
        activate: bool = True,
    ) -> admin.Job:
        """Queue a training. Pass the job to `wait`."""
        body = _given(model=model, params=params, evaluate=evaluate, activate=activate)
        return self._ask(admin.Job, "POST", "/admin/train", body)

    def evaluate(self, models: Sequence[str] | None = None, **options: Any) -> admin.Job:
        """Options are `params`, `folds`, `split` and `test`."""
        return self._ask(admin.Job, "POST", "/admin/evaluate", _given(models=models, **options))

    def tune(self, model: str | None = None, **options: Any) -> admin.Job:
        """Options are `params`, `seconds` and `trials`."""
        return self._ask(admin.Job, "POST", "/admin/tune", _given(model=model, **options))

    def job(self, job: int) -> admin.Job:
        return self._ask(admin.Job, "GET", f"/admin/jobs/{job:d}")

    def jobs(self) -> Iterator[admin.Job]:
        for page in self._pages(admin.JobPage, "/admin/jobs"):
            yield from page.jobs

    def cancel(self, job: int) -> admin.Job:
        return self._ask(admin.Job, "DELETE", f"/admin/jobs/{job:d}")

    def wait(self, job: admin.Job | int, timeout: float = 3600) -> admin.Job:
        """The job once it has succeeded. Raises ApiError if it does not, or TimeoutError."""
        number, deadline = job if isinstance(job, int) else job.id, time.monotonic() + timeout
        while (found := self.job(number)).status in ("queued", "running"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"Job {number} is still {found.status}. Is a trainer running?")
            time.sleep(0.2)
        if found.status != "succeeded":
            raise ApiError(409, f"Job {number} {found.status}. {found.error or ''}".strip())
        return found

    def models(self) -> admin.Versions:
        return self._ask(admin.Versions, "GET", "/admin/models")

    def activate(self, version: int) -> admin.Version:
        return self._ask(admin.Version, "POST", f"/admin/models/{version:d}/activate")

    def resume_training(self) -> None:
        self._send("POST", "/admin/models/resume")

    def delete_model(self, version: int) -> None:
        self._send("DELETE", f"/admin/models/{version:d}")

    def import_file(self, path: str | Path, **options: Any) -> admin.ImportReport:
        """Options are those of `palate import`, such as kind="items" or skip_bad=True."""
        with Path(path).open("rb") as file:
            response = self._http.post(
                "/admin/import",
                params=_given(**options),
                files={"file": file},
                timeout=_FILE_TIMEOUT,
            )
        return admin.ImportReport.model_validate_json(_checked(response).content)

    def imports(self) -> list[admin.Import]:
        return self._ask(admin.Imports, "GET", "/admin/imports").imports

    def undo_import(self, number: int) -> admin.Undone:
        response = self._http.post(f"/admin/imports/{number:d}/undo", timeout=_FILE_TIMEOUT)
        return admin.Undone.model_validate_json(_checked(response).content)

    def export_file(
        self, path: str | Path, kind: admin.Kind = "ratings", format: admin.FileFormat | None = None
    ) -> None:
        """The format follows the file's ending unless it is given."""
        query = {"kind": kind, "format": format or Path(path).suffix[1:].lower()}
        with self._http.stream(
            "GET", "/admin/export", params=query, timeout=_FILE_TIMEOUT
        ) as reply:
            chunks = _checked(reply).iter_bytes()
            with Path(path).open("wb") as file:
                file.writelines(chunks)

    def list_report(self, days: int = 30) -> measuring.ListReport:
        return self._ask(measuring.ListReport, "GET", "/admin/reports/lists", days=days)

    def live_accuracy(self, limit: int = 100) -> list[measuring.Accuracy]:
        return self._ask(
            measuring.AccuracyReport, "GET", "/admin/reports/accuracy", limit=limit
        ).rows

    def start_experiment(
        self, name: str, goal: Sequence[str], arms: Sequence[Mapping[str, Any]], **options: Any
    ) -> measuring.Experiment:
        """An arm is {name, share?, options?, model?, params?}. Options are as in the API."""
        body = {"name": name, "goal": goal, "arms": arms, **options}
        return self._ask(measuring.Experiment, "POST", "/admin/experiments", body)

    def experiment(self, name: str) -> measuring.Experiment:
        return self._ask(measuring.Experiment, "GET", _named("experiments", name))

    def experiments(self) -> list[measuring.Experiment]:
        return self._ask(measuring.Experiments, "GET", "/admin/experiments").experiments

    def stop_experiment(self, name: str, keep: str | None = None) -> measuring.Experiment:
        path = _named("experiments", name) + "/stop"
        return self._ask(measuring.Experiment, "POST", path, {"keep": keep})

    def delete_experiment(self, name: str) -> None:
        self._send("DELETE", _named("experiments", name))

    def stats(self) -> admin.Stats:
        return self._ask(admin.Stats, "GET", "/admin/stats")

    def settings(self) -> admin.StoreSettings:
        return self._ask(admin.StoreSettings, "GET", "/admin/settings")

    def change_settings(
        self,
        scale: tuple[float, float] | None = None,
        liked_above: float | None = None,
        accept_partial_imports: bool = False,
        goal: Sequence[str] | None = None,
    ) -> admin.StoreSettings:
        body = _given(
            scale=scale and {"min": scale[0], "max": scale[1]},
            liked_above=liked_above,
            goal=goal,
            accept_partial_imports=accept_partial_imports,
        )
        return self._ask(admin.StoreSettings, "PUT", "/admin/settings", body)

    def ready(self) -> admin.Readiness:
        return self._ask(admin.Readiness, "GET", "/readyz")

    def _write(
        self, path: str, rows: Iterable[Mapping[str, Any]], size: int = limits.BATCH
    ) -> schemas.WriteCounts:
        sent = [
            self._ask(schemas.WriteCounts, "POST", path, batch) for batch in _batches(rows, size)
        ]
        return schemas.WriteCounts(
            stored=sum(each.stored for each in sent), ignored=sum(each.ignored for each in sent)
        )

    def _pages(self, kind: type[_Page], path: str, **query: Any) -> Iterator[_Page]:
        page = self._ask(kind, "GET", path, limit=limits.PAGE, **query)
        yield page
        while page.next_cursor is not None:
            page = self._ask(kind, "GET", path, limit=limits.PAGE, cursor=page.next_cursor, **query)
            yield page

    def _ask(
        self, kind: type[_Answer], method: str, path: str, body: Any = None, /, **query: Any
    ) -> _Answer:
        return kind.model_validate_json(self._send(method, path, body, **query).content)

    def _send(self, method: str, path: str, body: Any = None, /, **query: Any) -> httpx.Response:
        content = None if body is None else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
        return _checked(request(self._http, method, path, _given(**query), content))


def _checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    response.read()
    if response.headers.get("content-type") != "application/problem+json":
        raise ApiError(response.status_code, response.reason_phrase)
    problem = response.json()
    raise ApiError(response.status_code, problem["detail"], problem.get("errors", ()))


def _options(n: int | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Only what is set is sent, so that a scenario can set the rest."""
    given = _given(**{"n": n, **options})
    for name in given.keys() & schemas.REPEATABLE:
        given[name] = [given[name]] if isinstance(given[name], str) else list(given[name])
    return given


def _named(things: str, name: str) -> str:
    return f"/admin/{things}/{quote(_id(name), safe='')}"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _batches(rows: Iterable[Any], size: int = limits.BATCH) -> Iterator[list[Any]]:
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch
