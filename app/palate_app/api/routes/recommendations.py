from typing import Annotated, TypeVar

from fastapi import Depends, Query, Request, Response

from palate.contract import schemas
from palate.contract.fields import Id
from palate_app.api.routing import JsonAnswer, new_router
from palate_app.api.service import CurrentService

router = new_router("Recommendations")
_Options = TypeVar("_Options", bound=schemas.ListFilters)


def _as_sent(request: Request, options: _Options) -> _Options:
    """FastAPI sets every default, which would hide a scenario's value."""
    options.model_fields_set.intersection_update(request.query_params)
    return options


async def _top_options(
    request: Request, options: Annotated[schemas.ListOptions, Query()]
) -> schemas.ListOptions:
    return _as_sent(request, options)


async def _similar_options(
    request: Request, options: Annotated[schemas.SimilarOptions, Query()]
) -> schemas.SimilarOptions:
    return _as_sent(request, options)


TopOptions = Annotated[schemas.ListOptions, Depends(_top_options)]
SimilarOptions = Annotated[schemas.SimilarOptions, Depends(_similar_options)]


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
async def top(service: CurrentService, id: Id, options: TopOptions) -> Response:
    """What this user is likeliest to want next."""
    return JsonAnswer(await service.top(id, options))


@router.get("/top", response_model=schemas.TopList)
async def top_for_stranger(service: CurrentService, options: TopOptions) -> Response:
    """The list for someone of whom nothing is known."""
    return JsonAnswer(await service.top(None, options))


@router.post("/top", response_model=schemas.TopList)
async def top_for_visitor(
    service: CurrentService,
    visitor: schemas.Visitor,
    options: TopOptions,
) -> Response:
    """A list for a history that is not stored, such as a cart. Options in the query win."""
    from_query = options.model_dump(exclude_unset=True)
    for name in from_query.keys() & {"genre", *schemas.ADDED_UP}:
        from_query[name] += getattr(visitor, name)
    return JsonAnswer(await service.top(visitor.user, visitor.model_copy(update=from_query)))


@router.get("/items/{id:id}/similar", response_model=schemas.SimilarList)
async def similar(service: CurrentService, id: Id, options: SimilarOptions) -> Response:
    """Items that are like this one, or that are chosen together with it."""
    return JsonAnswer(await service.similar(id, options))
