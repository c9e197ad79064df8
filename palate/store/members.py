"""Which users are in which arm of an experiment, and how many of them went on to its goal."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, text, update

from palate.evidence import Tally
from palate.store.database import Database, Write, as_json
from palate.store.state import read_state, read_types
from palate.store.tables import erasures, experiments, members

Enrolments = Mapping[tuple[int, str], tuple[int, float, float]]
"""For an experiment's salt and a user: the arm, their first list's `at`, and when it was made."""
_ERASURE_SECONDS = 600
_EVERY_SALT = members.c.salt.in_(select(experiments.c.salt))


def enrol(db: Database, connection: Connection, found: Enrolments) -> None:
    connection.execute(delete(erasures).where(erasures.c.at < time.time() - _ERASURE_SECONDS))
    erased: dict[str, float] = dict(connection.execute(select(erasures)).all())
    known = set(connection.scalars(select(experiments.c.salt)))
    rows = [
        (salt, user, arm, since)
        for (salt, user), (arm, since, made) in found.items()
        if salt in known and not (erased and erased.get(_mark(user), 0) >= made)
    ]
    marks = ", ".join(["?" if db.is_sqlite else "%s"] * 4)
    if rows:
        connection.exec_driver_sql(
            f"INSERT INTO palate_members VALUES ({marks}) ON CONFLICT (salt, user_id) DO UPDATE "
            "SET since = excluded.since WHERE excluded.since < palate_members.since",
            rows,
        )


def erase_member(write: Write, user: str) -> bool:
    """Whether they were in an experiment."""
    if write.connection.scalar(select(exists(select(experiments)))):
        write.connection.execute(delete(erasures).where(erasures.c.mark == _mark(user)))
        write.connection.execute(insert(erasures).values(mark=_mark(user), at=time.time()))
    own = delete(members).where(_EVERY_SALT, members.c.user_id == user)
    return bool(write.connection.execute(own).rowcount)


def move_member(write: Write, visitor: str, account: str) -> None:
    """An account that is not counted yet takes the visitor's place."""
    counted = (
        select(members.c.salt).where(_EVERY_SALT, members.c.user_id == account).correlate(None)
    )
    own = _EVERY_SALT, members.c.user_id == visitor, members.c.salt.not_in(counted)
    write.connection.execute(update(members).where(*own).values(user_id=account))


def _mark(user: str) -> str:
    return hashlib.sha256(user.encode()).hexdigest()[:16]


def tally(db: Database, connection: Connection, experiment: Any) -> Sequence[Tally]:
    """A time in whole seconds counts from the second of the user's first list."""
    goal = {name.casefold() for name in experiment.design["goal"]}
    types = [key for key, name in read_types(connection).items() if name.casefold() in goal]
    own = "WHERE user_key = (SELECT key FROM palate_users WHERE id = member.user_id)"
    first = "CAST(member.since * 1000000 AS bigint)"
    reached = (
        f"(SELECT 1 FROM palate_events {own} AND microsecond > {first} - 1000000"
        f" AND microsecond <= CAST(:until * 1000000 AS bigint) AND {db.among('type_key', 'types')}"
        f" AND (microsecond >= {first} OR microsecond / 1000000 * 1000000 = microsecond) LIMIT 1)"
    )
    if "rating" in goal:
        reached = (
            f"coalesce({reached}, (SELECT 1 FROM palate_ratings {own} AND rating > :liked"
            " AND rated_at > member.since - 1 AND rated_at <= :until"
            " AND (rated_at >= member.since OR rated_at = round(rated_at)) LIMIT 1))"
        )
    query = f"SELECT arm, count(*), count({reached}) FROM palate_members AS member"
    given = {
        "salt": experiment.salt,
        "types": as_json(types),
        "until": experiment.stopped_at or 1e11,
    }
    given["liked"] = read_state(connection).scale.threshold
    rows = connection.execute(text(f"{query} WHERE salt = :salt GROUP BY arm"), given)
    found = {arm: Tally(users, converted) for arm, users, converted in rows}
    return [found.get(arm, Tally(0, 0)) for arm in range(len(experiment.design["arms"]))]
