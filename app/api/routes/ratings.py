import time
from typing import Annotated

from fastapi import Body, Response
from pydantic import Discriminator, Tag

from app.api.problems import MANY, ONE
from app.api.routing import Cursor, Limit, json_response, new_router
from app.api.service import Worker
from palate.fields import Id
from palate.schemas import Batch, NewRating, RatingPage, WriteCounts
from palate.store import ratings

router = new_router("Ratings")

OneOrMany = Annotated[
    Annotated[NewRating, Tag(ONE)] | Annotated[list[NewRating], Batch, Tag(MANY)],
    Discriminator(lambda body: MANY if isinstance(body, list) else ONE),
]


@router.post("/ratings", response_model=WriteCounts)
async def add_ratings(service: Worker, body: Annotated[OneOrMany, Body()]) -> Response:
    """Store one rating or a list, all or nothing. The answer comes once they are on disk."""
    now = time.time()
    rows: list[ratings.RatingRow] = [
        (
            new["user"],
            new["item"],
            new["rating"],
            now if (at := new.get("timestamp")) is None else at,
        )
        for new in (body if isinstance(body, list) else [body])
    ]
    stored = await service.writes.submit(rows, len(rows))
    return json_response({"stored": stored, "ignored": len(rows) - stored})


@router.get("/users/{id:id}/ratings")
def list_ratings(service: Worker, id: Id, cursor: Cursor = None, limit: Limit = 100) -> RatingPage:
    return ratings.list_ratings(service.db, id, cursor, limit)


@router.delete("/users/{id:id}/ratings/{item:id}", status_code=204)
def delete_rating(service: Worker, id: Id, item: Id) -> None:
    ratings.delete_rating(service.db, id, item)
