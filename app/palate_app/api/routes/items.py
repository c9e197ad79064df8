from typing import Annotated

from fastapi import Body, Query

from palate.contract.fields import Id, Title
from palate.contract.schemas import Item, ItemBody, ItemPage, NewItem, WriteCounts
from palate.store import items
from palate_app.api.routing import Cursor, Limit, OneOrMany, new_router
from palate_app.api.service import CurrentService

router = new_router("Items")


@router.get("/items")
def list_items(
    service: CurrentService,
    q: Annotated[Title | None, Query(description="Part of a title, or a whole id.")] = None,
    cursor: Cursor = None,
    limit: Limit = 100,
) -> ItemPage:
    return items.list_items(service.db, q, cursor, limit)


@router.post("/items")
def put_items(service: CurrentService, body: Annotated[OneOrMany[NewItem], Body()]) -> WriteCounts:
    """As a PUT of each, all or nothing."""
    return items.put_many_items(service.db, body if isinstance(body, list) else [body])


@router.get("/items/{id:id}")
def get_item(service: CurrentService, id: Id) -> Item:
    return items.get_item(service.db, id)


@router.put("/items/{id:id}")
def put_item(service: CurrentService, id: Id, body: ItemBody) -> Item:
    """Create the item, or change the fields that the body names."""
    return items.put_item(service.db, id, body)


@router.delete("/items/{id:id}", status_code=204)
def delete_item(service: CurrentService, id: Id) -> None:
    """Remove the item and every rating of it. To keep the ratings, hide it instead."""
    items.delete_item(service.db, id)
