"""A feed of users' first contacts with items, from which every server keeps its trends live."""

import math
import struct
from collections.abc import Collection, Sequence
from typing import Literal

from palate.activity import DISMISS, FULL_HISTORY
from palate.store.database import Database, Write, as_json

Contact = tuple[int, int, float | None, float | None]
"""User key, item key, the rating if it is one, and epoch seconds."""

BULK = 2_000
_KEPT = 1_000_000
_PACK = struct.Struct("<difB").pack


def find_arrivals(write: Write, contacts: Sequence[Contact], stored_users: set[int]) -> bytes:
    """Call before storing them. A first import is no news, as training will count all of it."""
    if len(contacts) >= BULK and not write.has_model:
        return b""
    dated = sorted(
        (each for each in contacts if each[3] is not None), key=lambda each: each[3] or 0
    )
    known = _known_pairs(
        write, {user << 32 | item for user, item, *_ in dated if user in stored_users}
    )
    new = [each for each in dated if each[0] << 32 | each[1] not in known]
    sizes, packed = _history_sizes(write, {each[0] for each in new} & stored_users), []
    for user, item, rating, at in new:
        if user << 32 | item not in known:
            known.add(user << 32 | item)
            sizes[user] = size = min(sizes.get(user, 0) + 1, FULL_HISTORY)
            packed.append(_PACK(at, item, math.nan if rating is None else rating, size))
    return b"".join(packed)


def announce(
    write: Write, kind: Literal["ratings", "events"], stored: int, arrivals: bytes
) -> None:
    write.run(f"UPDATE palate_state SET {kind}_written = {kind}_written + :n", n=stored)
    if arrivals and stored:
        written = "SELECT ratings_written + events_written"
        write.run(f"INSERT INTO palate_arrivals {written}, :new FROM palate_state", new=arrivals)
        if stored >= BULK or not write.revision % 64:
            oldest = f"{written} - {_KEPT} FROM palate_state"
            write.run(f"DELETE FROM palate_arrivals WHERE written < ({oldest})")


class ArrivalReader:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._sql = db.for_fetch(
            "SELECT arrivals FROM palate_arrivals WHERE written > :after AND written <= :last "
            "AND (SELECT instance FROM palate_state) = :instance ORDER BY written"
        )

    def read(self, instance: str, after: int, last: int) -> bytearray:
        rows = self._db.fetch(self._sql, {"instance": instance, "after": after, "last": last})
        return bytearray().join(row[0] for row in rows)


def _known_pairs(write: Write, pairs: Collection[int]) -> set[int]:
    """Those of these (user key << 32 | item key) that have a rating or an event."""
    if not pairs:
        return set()
    same = (
        "WHERE user_key = CAST(pair >> 32 AS integer)"
        " AND item_key = CAST(pair & 4294967295 AS integer) LIMIT 1"
    )
    found = write.run(
        f"SELECT pair FROM (SELECT CAST(value AS bigint) AS pair FROM {write.db.each('pairs')})"
        f" AS wanted WHERE 1 = coalesce((SELECT 1 FROM palate_ratings {same}),"
        f" (SELECT 1 FROM palate_events {same}))",
        pairs=as_json(sorted(pairs)),
    )
    return {pair for (pair,) in found}


def _history_sizes(write: Write, users: Collection[int]) -> dict[int, int]:
    if not users:
        return {}
    own = "WHERE user_key = CAST(wanted.value AS integer)"

    def items_among(events: int) -> str:
        return (
            "(SELECT count(*) FROM (SELECT * FROM"
            f" (SELECT item_key FROM palate_ratings {own} LIMIT {FULL_HISTORY}) AS rated"
            f" UNION SELECT item_key FROM (SELECT item_key, type_key FROM palate_events {own}"
            f" ORDER BY microsecond DESC LIMIT {events}) AS latest"
            f" WHERE type_key <> {DISMISS}) AS touched)"
        )

    # For most users, a short look settles it.
    found = write.run(
        "SELECT CAST(value AS integer),"
        f" CASE WHEN {items_among(FULL_HISTORY + 2)} >= {FULL_HISTORY}"
        f" THEN {FULL_HISTORY} ELSE {items_among(10 * FULL_HISTORY)} END"
        f" FROM {write.db.each('users')} AS wanted",
        users=as_json(sorted(users)),
    )
    return dict(found)
