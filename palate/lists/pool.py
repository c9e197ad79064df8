"""Each signal proposes candidates, and then each describes them all."""

from typing import Any, NamedTuple

import numpy as np

from palate.kernels.compile import Flags, Floats, Ints, brief_kernel
from palate.lists.candidates import distinct
from palate.lists.eligible import Eligible, is_eligible
from palate.lists.query import Query
from palate.signals.scorer import Scorer


class Pool(NamedTuple):
    rows: Ints
    """In order."""
    features: Floats
    """Features × rows."""


def gather(scorer: Scorer, query: Query, eligible: Eligible) -> Pool:
    """The pool owes nothing to the page that is asked for, so pages neither repeat nor skip."""
    views = [signal.view(query.user, query.at) for signal in scorer.signals]
    if query.only is None:
        proposals = zip(scorer.signals, views, strict=True)
        rows = np.concatenate([signal.propose(view, eligible) for signal, view in proposals])
    else:
        rows = _eligible_among(query.only, *eligible)
    rows.sort()
    return describe(scorer, views, distinct(rows))


def describe(scorer: Scorer, views: list[Any], rows: Ints) -> Pool:
    features = np.empty((len(scorer.features), len(rows)), np.float32)
    for (signal, place), view in zip(scorer.signals.items(), views, strict=True):
        signal.describe(view, rows, features[place])
    return Pool(rows, features)


@brief_kernel
def _eligible_among(rows: Ints, shelf_of_row: Ints, open_shelves: Flags, banned: Ints) -> Ints:
    keep = np.empty(len(rows), np.bool_)
    for j, row in enumerate(rows):
        keep[j] = is_eligible(row, shelf_of_row, open_shelves, banned)
    return rows[keep]
