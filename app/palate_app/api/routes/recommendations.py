from typing import Annotated

from fastapi import Query, Request, Response

from palate.contract import schemas
from palate.contract.fields import Id
from palate_app.api.routing import JsonAnswer, new_router
from palate_app.api.service import CurrentService

router = new_router("Recommendations")


@router.get("/predict", response_model=schemas.Prediction)
async def predict(service: CurrentService, user: Id, item: Id, at: schemas.At = None) -> Response:
    """The rating that this user would give this item. Unknown ids are not an error."""
    return JsonAnswer(await service.predict(user, item, at))


@router.post("/predict", response_model=schemas.Predictions)
async def predict_many(
    service: CurrentService, body: schemas.Pairs, at: schemas.At = None
) -> Response:
    """Predictions for many pairs, in their order."""
    return JsonAnswer(await service.predict_many(body.pairs, body.at if at is None else at))


@router.get("/users/{id:id}/top", response_model=schemas.TopList)
async def top(
    service: CurrentService, id: Id, options: Annotated[schemas.ListOptions, Query()]
) -> Response:
    """What this user is likeliest to want next."""
    return JsonAnswer(await service.top(id, options))


@router.post("/top", response_model=schemas.TopList)
async def top_for_visitor(
    service: CurrentService,
    request: Request,
    visitor: schemas.Visitor,
    options: Annotated[schemas.ListOptions, Query()],
) -> Response:
    """A list for someone who is not stored. Options may be in the body or the query, which wins."""
    from_query = options.model_dump(include=set(request.query_params))
    for name in ("genre", "exclude"):
        from_query[name] = getattr(visitor, name) + getattr(options, name)
    return JsonAnswer(await service.top_for_visitor(visitor.model_copy(update=from_query)))


@router.get("/items/{id:id}/similar", response_model=schemas.SimilarList)
async def similar(
    service: CurrentService, id: Id, filters: Annotated[schemas.ListFilters, Query()]
) -> Response:
    """Items that the same people rate, and rate alike."""
    return JsonAnswer(await service.similar(id, filters))
