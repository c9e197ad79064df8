import time
from typing import Annotated

from fastapi import Body, Response

from palate.contract.fields import Id
from palate.contract.schemas import NewRating, RatingPage, WriteCounts
from palate.store import ratings
from palate.store.requests import Posted
from palate_app.api.routing import Cursor, JsonAnswer, Limit, OneOrMany, new_router
from palate_app.api.service import CurrentService

router = new_router("Ratings")


@router.post("/ratings", response_model=WriteCounts)
async def add_ratings(
    service: CurrentService, body: Annotated[OneOrMany[NewRating], Body()]
) -> Response:
    """Store one rating or a list, all or nothing. The answer comes once they are on disk."""
    now, given = time.time(), body if isinstance(body, list) else [body]
    rows: list[ratings.RatingRow] = [
        (
            new["user"],
            new["item"],
            new["rating"],
            now if (at := new.get("timestamp")) is None else at,
        )
        for new in given
    ]
    return JsonAnswer(await service.store(Posted(rows, (), [new.get("list_id") for new in given])))


@router.get("/users/{id:id}/ratings")
def list_ratings(
    service: CurrentService, id: Id, cursor: Cursor = None, limit: Limit = 100
) -> RatingPage:
    return ratings.list_ratings(service.db, id, cursor, limit)


@router.delete("/users/{id:id}/ratings/{item:id}", status_code=204)
def delete_rating(service: CurrentService, id: Id, item: Id) -> None:
    ratings.delete_rating(service.db, id, item)
