from typing import Annotated

from fastapi import Body

from palate.contract.fields import Id
from palate.contract.schemas import Merge, Merged, NewUser, User, UserBody, UserPage, WriteCounts
from palate.store import merging, users
from palate_app.api.routing import Cursor, Limit, OneOrMany, new_router
from palate_app.api.service import CurrentService

router = new_router("Users")


@router.get("/users")
def list_users(service: CurrentService, cursor: Cursor = None, limit: Limit = 100) -> UserPage:
    return users.list_users(service.db, cursor, limit)


@router.post("/users")
def put_users(service: CurrentService, body: Annotated[OneOrMany[NewUser], Body()]) -> WriteCounts:
    """As a PUT of each, all or nothing."""
    return users.put_many_users(service.db, body if isinstance(body, list) else [body])


@router.post("/users/{id:id}/merge")
def merge_user(service: CurrentService, id: Id, body: Merge) -> Merged:
    """Move a visitor's history into this account."""
    return merging.merge_user(service.db, id, body.source)


@router.get("/users/{id:id}")
def get_user(service: CurrentService, id: Id) -> User:
    return users.get_user(service.db, id)


@router.put("/users/{id:id}")
def put_user(service: CurrentService, id: Id, body: UserBody) -> User:
    """Create the user, or replace their attributes."""
    return users.put_user(service.db, id, body.attributes)


@router.delete("/users/{id:id}", status_code=204)
def delete_user(service: CurrentService, id: Id) -> None:
    """Remove the user with their ratings and attributes."""
    users.delete_user(service.db, id)
