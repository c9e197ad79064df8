"""Each signal proposes candidates, and then each describes them all.

One kernel does it, since thirty calls from Python would take as long again as their work.
"""

from typing import Any

import numpy as np

from palate.kernels.bits import Bits, rows_if_few, set_rows
from palate.kernels.compile import Floats, Ints, Longs, brief_kernel, step
from palate.lists.candidates import ALL_SCORED
from palate.lists.query import Pool, Query
from palate.signals import content, flow, liking, own, sequence, taste, trends
from palate.signals.scorer import Scorer
from palate.signals.signal import Sources

CREDITED = (0, 2, 3, 4, 5)
"""The signals that `credit` asks, by their places in `Scorer.signals`."""


def gather(scorer: Scorer, query: Query, eligible: Bits, all_scored: int = ALL_SCORED) -> Pool:
    """The pool owes nothing to the page that is asked for, so pages neither repeat nor skip."""
    user, at = query.user, float(query.at)
    views = tuple([signal.view(user, at) for signal in scorer.signals])
    few = all_scored if query.only is None else len(query.only)
    return Pool(*_gather(views, scorer.feature_starts, eligible, few), views)


@brief_kernel
def _gather(views: Any, starts: Longs, eligible: Bits, few: int) -> tuple[Ints, Floats]:
    picks, likes, after, before, flows, words, tallies, past = views
    after, before, words = sequence.read(after), sequence.read(before), content.read(words)
    rows = rows_if_few(eligible, few)
    if not len(rows):
        pool = np.zeros(len(eligible), np.uint64)
        set_rows(pool, taste.propose(picks, eligible), True)
        set_rows(pool, sequence.propose(after, eligible), True)
        set_rows(pool, sequence.propose(before, eligible), True)
        set_rows(pool, content.propose(words, eligible), True)
        set_rows(pool, trends.propose(tallies, eligible), True)
        set_rows(pool, own.propose(past, eligible), True)
        rows = rows_if_few(pool, 64 * len(pool))
    features = np.zeros((starts[-1], len(rows)), np.float32)
    taste.describe(picks, rows, features[starts[0] :])
    liking.describe(likes, rows, features[starts[1] :])
    sequence.describe(after, rows, features[starts[2] :])
    sequence.describe(before, rows, features[starts[3] :])
    flow.describe(flows, rows, features[starts[4] :])
    content.describe(words, rows, features[starts[5] :])
    trends.describe(tallies, rows, features[starts[6] :])
    own.describe(past, rows, features[starts[7] :])
    return rows, features


@step
def credit(views: Any, sources: Sources, rows: Ints) -> Floats:
    """Signals × rows × sources, from the views of the CREDITED signals."""
    picks, after, before, flows, words = views
    out = np.zeros((len(views), len(rows), len(sources[0])), np.float32)
    taste.credit(picks, sources, rows, out[0])
    sequence.credit(after, sources, rows, out[1])
    sequence.credit(before, sources, rows, out[2])
    flow.credit(flows, sources, rows, out[3])
    content.credit(words, sources, rows, out[4])
    return out
