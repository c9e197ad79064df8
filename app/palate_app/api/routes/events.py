import time
from typing import Annotated

from fastapi import Body, Query, Response

from palate.contract.fields import EventType, Id
from palate.contract.schemas import EventPage, NewEvent, Request, WriteCounts
from palate.store import events
from palate.store.requests import Posted
from palate_app.api.routing import JsonAnswer, Limit, OneOrMany, new_router
from palate_app.api.service import CurrentService

router = new_router("Events")

EventCursor = Annotated[
    str | None,
    Query(pattern=events.CURSOR.pattern, description="A `next_cursor`."),
]


class EventFilters(Request):
    """A model, so that a misspelt filter is refused and does not delete everything."""

    type: EventType | None = None
    item: Id | None = None


@router.post("/events", response_model=WriteCounts)
async def add_events(
    service: CurrentService, body: Annotated[OneOrMany[NewEvent], Body()]
) -> Response:
    """Store one event or a list. The same user, item, type and time again is ignored."""
    now = time.time()
    rows: list[events.EventRow] = [
        (
            new["user"],
            new["item"],
            new["type"],
            now if (at := new.get("timestamp")) is None else at,
            new.get("value"),
            new.get("list_id"),
        )
        for new in (body if isinstance(body, list) else [body])
    ]
    return JsonAnswer(await service.store(Posted(events=rows)))


@router.get("/users/{id:id}/events")
def list_events(
    service: CurrentService,
    id: Id,
    type: EventType | None = None,
    item: Id | None = None,
    cursor: EventCursor = None,
    limit: Limit = 100,
) -> EventPage:
    """Newest first."""
    return events.list_events(service.db, id, type, item, cursor, limit)


@router.delete("/users/{id:id}/events", status_code=204)
def delete_events(
    service: CurrentService, id: Id, filters: Annotated[EventFilters, Query()]
) -> None:
    """Remove the user's events, or only those of a type or with an item."""
    events.delete_events(service.db, id, filters.type, filters.item)
