"""Users and their attributes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, select, update

from palate.contract.schemas import NewUser, User, UserPage, WriteCounts
from palate.errors import NotFound
from palate.store.database import Database, Write, as_json
from palate.store.event_counts import remove_events
from palate.store.imports.log import erase_journal
from palate.store.members import erase_member
from palate.store.new_ids import require_creatable
from palate.store.paging import page
from palate.store.state import count_metadata_written
from palate.store.tables import events, ratings, users


def touch_users(
    write: Write, ids: Collection[str], known: dict[str, int] | None = None
) -> tuple[dict[str, int], set[int]]:
    """Create or mark as changed these users. Returns every key, and the keys that existed."""
    known = write.keys_of(users, ids) if known is None else known
    if known:
        write.run(
            f"UPDATE palate_users SET revision = :revision WHERE {write.db.among('key', 'keys')}",
            revision=write.revision,
            keys=as_json(known.values()),
        )
    created = write.new_keys(users, [name for name in ids if name not in known])
    require_creatable(created)
    write.bulk_insert(users, [(key, name, None, write.revision) for name, key in created.items()])
    return known | created, set(known.values())


def put_users(write: Write, attributes: Mapping[str, Mapping[str, Any]]) -> None:
    """Create these users or replace their attributes."""
    keys, _ = touch_users(write, attributes)
    write.connection.execute(
        update(users).where(users.c.key == bindparam("user_key")),
        [{"user_key": keys[name], "attributes": given} for name, given in attributes.items()],
    )
    count_metadata_written(write, len(attributes))


def put_user(db: Database, user: str, attributes: dict[str, Any]) -> User:
    with db.write() as write:
        put_users(write, {user: attributes})
    return User(id=user, attributes=attributes)


def put_many_users(db: Database, bodies: Sequence[NewUser]) -> WriteCounts:
    if bodies:
        with db.write() as write:
            put_users(write, {body.id: body.attributes for body in bodies})
    return WriteCounts(stored=len(bodies), ignored=0)


def find_user(connection: Connection, user: str) -> Any:
    row = connection.execute(select(users).where(users.c.id == user)).first()
    if row is None:
        raise NotFound(
            f"There is no user {user!r}. PUT the user, or post a rating or event of theirs."
        )
    return row


def get_user(db: Database, user: str) -> User:
    with db.read() as connection:
        return _user(find_user(connection, user))


def list_users(db: Database, cursor: int | None, limit: int) -> UserPage:
    with db.read() as connection:
        rows, following = page(connection, select(users), users.c.key, cursor, limit)
    return UserPage(users=[_user(row) for row in rows], next_cursor=following)


def last_user_key(db: Database) -> int:
    with db.read() as connection:
        return connection.scalar(select(func.max(users.c.key))) or 0


def user_ids(db: Database, first_key: int, end_key: int) -> Sequence[str]:
    query = select(users.c.id).where(users.c.key >= first_key, users.c.key < end_key)
    with db.read() as connection:
        return connection.scalars(query.order_by(users.c.key)).all()


def delete_user(db: Database, user: str) -> None:
    with db.write() as write:
        # An import's journal or an experiment may know a user who is not stored.
        if not _erase_traces(write, user) or write.keys_of(users, [user]):
            remove_user(write, find_user(write.connection, user))
    db.engines.erase_deleted()


def remove_user(write: Write, user: Any) -> None:
    _erase_traces(write, user.id)
    remove_events(write, events.c.user_key == user.key)
    write.connection.execute(delete(ratings).where(ratings.c.user_key == user.key))
    write.connection.execute(delete(users).where(users.c.key == user.key))


def _erase_traces(write: Write, user: str) -> bool:
    return erase_journal(write, ["ratings", "events", "users"], user) | erase_member(write, user)


def _user(row: Any) -> User:
    return User(id=row.id, attributes=row.attributes or {})
