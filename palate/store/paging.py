"""Cursor paging over an integer key, which stays correct while rows come and go."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select


def page(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    key: ColumnElement[int],
    cursor: int | None,
    limit: int,
    newest_first: bool = False,
) -> tuple[Sequence[Any], str | None]:
    """Up to `limit` rows after `cursor`, and the cursor of the next page if there is one."""
    if cursor is not None:
        query = query.where(key < cursor if newest_first else key > cursor)
    query = query.add_columns(key.label("page_key")).order_by(key.desc() if newest_first else key)
    rows = connection.execute(query.limit(limit + 1)).all()
    return rows[:limit], str(rows[limit - 1].page_key) if len(rows) > limit else None
