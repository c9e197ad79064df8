"""A history that comes in a request, alone or on top of a stored user's."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from palate.activity import DISMISS, RATING
from palate.contract.schemas import ListFilters, Visitor, VisitorEvent, VisitorRating
from palate.signals.history import Past

_NEW_TYPE = 2**30


def brings_history(options: ListFilters) -> bool:
    return type(options) is Visitor and bool(
        options.ratings or options.events or options.attributes
    )


def with_visit(
    stored: Past,
    visitor: Visitor,
    row_of: Mapping[str, int],
    type_keys: Mapping[str, int],
    now: float,
) -> Past:
    """The request's rating of an item replaces the stored one. Unknown items are passed over."""
    kinds = {**type_keys, "dismiss": DISMISS}
    rated = {given["item"]: given for given in visitor.ratings}
    done: list[tuple[VisitorRating | VisitorEvent, int, float]]
    done = [(given, RATING, given["rating"]) for given in rated.values()]
    done += [(e, kinds.get(e["type"].casefold(), _NEW_TYPE), np.nan) for e in visitor.events]
    known = [
        (row_of[given["item"]], now if (at := given.get("timestamp")) is None else at, kind, rating)
        for given, kind, rating in done
        if given["item"] in row_of
    ]
    rows, times, keys, ratings = np.array(known).reshape(-1, 4).T
    kept = stored.take((stored.kinds != RATING) | ~np.isin(stored.rows, rows[keys == RATING]))
    added: tuple[Any, ...] = rows.astype(np.int32), times, keys.astype(np.int32), ratings
    return Past(*(np.append(kept[n], new) for n, new in enumerate(added)))
