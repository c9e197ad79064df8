from typing import Annotated

from fastapi import Query, Response

from app.api.routing import json_response, new_router
from app.api.service import Worker
from palate import schemas
from palate.fields import Id

router = new_router("Recommendations")


@router.get("/predict", response_model=schemas.Prediction)
async def predict(service: Worker, user: Id, item: Id) -> Response:
    """The rating that this user would give this item. Unknown ids are not an error."""
    return json_response(await service.predict(user, item))


@router.post("/predict", response_model=schemas.Predictions)
async def predict_many(service: Worker, body: schemas.Pairs) -> Response:
    """Predictions for many pairs, in their order."""
    return json_response(await service.predict_many(body.pairs))


@router.get("/users/{id:id}/top", response_model=schemas.TopList)
async def top(
    service: Worker, id: Id, options: Annotated[schemas.ListOptions, Query()]
) -> Response:
    """The best items that this user has not rated."""
    return json_response(await service.top(id, options))


@router.post("/top", response_model=schemas.TopList)
async def top_for_visitor(
    service: Worker, visitor: schemas.Visitor, options: Annotated[schemas.ListOptions, Query()]
) -> Response:
    """A list for someone who is not stored. Options may be in the body or the query."""
    from_query = options.model_dump(exclude_defaults=True)
    for name in ("genre", "exclude"):
        from_query[name] = getattr(visitor, name) + getattr(options, name)
    return json_response(await service.top_for_visitor(visitor.model_copy(update=from_query)))


@router.get("/items/{id:id}/similar", response_model=schemas.SimilarList)
async def similar(
    service: Worker, id: Id, filters: Annotated[schemas.ListFilters, Query()]
) -> Response:
    """Items that the same people rate, and rate alike."""
    return json_response(await service.similar(id, filters))
