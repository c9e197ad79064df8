"""Move a visitor's history into an account."""

from palate.activity import UNDATED
from palate.contract.schemas import Merged
from palate.errors import InvalidInput
from palate.store.database import Database, Write
from palate.store.event_counts import count_in
from palate.store.members import move_member
from palate.store.tables import events, ratings, users
from palate.store.users import put_users, remove_user

_LATER = f"coalesce(excluded.rated_at, {UNDATED}) > coalesce(palate_ratings.rated_at, {UNDATED})"
_ON_CONFLICT = {
    ratings: "(user_key, item_key) DO UPDATE SET rating = excluded.rating, "
    f"rated_at = excluded.rated_at WHERE {_LATER}",
    events: "DO NOTHING",
}


def merge_user(db: Database, account: str, visitor: str) -> Merged:
    """The later of two ratings stays, and the account's own attributes. Trends count nothing anew.

    A visitor who did nothing is not stored, so an unknown one is no error.
    """
    if account == visitor:
        raise InvalidInput("from: a user cannot be merged into themselves.")
    with db.write() as write:
        found = {row.id: row for row in write.rows_of(users, [visitor, account])}
        if visitor not in found:
            write.connection.rollback()
            return Merged(ratings=0, events=0)
        theirs, own = (getattr(found.get(each), "attributes", None) for each in (visitor, account))
        put_users(write, {account: (theirs or {}) | (own or {})})
        merged = _copy_history(write, found[visitor].key, write.keys_of(users, [account])[account])
        move_member(write, visitor, account)
        remove_user(write, found[visitor])
    return merged


def _copy_history(write: Write, source: int, target: int) -> Merged:
    gained = []
    count_in(write, -1, events.c.user_key == target)
    for table, on_conflict in _ON_CONFLICT.items():
        others = ", ".join(table.columns.keys()[1:])
        copied = write.connection.exec_driver_sql(
            f"INSERT INTO {table.name} (user_key, {others}) SELECT {target:d}, {others} "
            f"FROM {table.name} WHERE user_key = {source:d} ON CONFLICT {on_conflict}",
            execution_options={"preserve_rowcount": True},
        )
        gained.append(copied.rowcount)
    count_in(write, 1, events.c.user_key == target)
    return Merged(ratings=gained[0], events=gained[1])
