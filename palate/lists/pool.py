"""Each signal proposes candidates, and then each describes them all."""

from typing import Any, NamedTuple

import numpy as np

from palate.kernels.bits import Bits, rows_if_few
from palate.kernels.compile import Floats, Ints
from palate.lists.candidates import ALL_SCORED, distinct
from palate.lists.query import Query
from palate.signals.scorer import Scorer


class Pool(NamedTuple):
    rows: Ints
    """In order."""
    features: Floats
    """Features × rows."""


def gather(scorer: Scorer, query: Query, eligible: Bits) -> Pool:
    """The pool owes nothing to the page that is asked for, so pages neither repeat nor skip."""
    views = [signal.view(query.user, query.at) for signal in scorer.signals]
    rows = rows_if_few(eligible, ALL_SCORED if query.only is None else len(query.only))
    if not len(rows):
        proposals = zip(scorer.signals, views, strict=True)
        rows = np.concatenate([signal.propose(view, eligible) for signal, view in proposals])
    rows.sort()
    return describe(scorer, views, distinct(rows))


def describe(scorer: Scorer, views: list[Any], rows: Ints) -> Pool:
    features = np.empty((len(scorer.features), len(rows)), np.float32)
    for (signal, place), view in zip(scorer.signals.items(), views, strict=True):
        signal.describe(view, rows, features[place])
    return Pool(rows, features)
