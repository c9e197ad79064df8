"""Turn stored attributes into groups of users."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from palate.errors import InvalidInput
from palate.kernels.compile import Floats, Ints, Longs
from palate.signals.groups import Grouping, as_number, group_rows
from palate_trainer.data.tags import indicator

SMALLEST_GROUP = 5
"""Fewer users than this could be told apart, so their attribute never reaches an artefact."""
_MOST_CATEGORIES = 30
_BRACKETS = 8
_MOST_ATTRIBUTES = 64
_PAPER_GROUPINGS = [["age", "gender"], ["occupation"]]

Attributes = Sequence[Mapping[str, Any]]


def learn_groupings(
    attributes: Attributes, asked: list[list[str]] | None, prefer_paper: bool
) -> list[Grouping]:
    """The groupings asked for, or else the BCS paper's two, or else one for each attribute."""
    counts = Counter(name for user in attributes for name in user)
    spelling = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    wanted = asked
    if not asked and prefer_paper and {"age", "gender", "occupation"} <= spelling.keys():
        wanted = _PAPER_GROUPINGS
    if wanted:
        wanted = [[n if n in counts else spelling.get(n.casefold(), n) for n in g] for g in wanted]
        if missing := [name for names in wanted for name in names if name not in counts]:
            raise InvalidInput(
                f"No user with ratings has the attribute {missing[0]!r}. Import it with "
                "`palate import FILE --kind users`, or change `groupings`."
            )
    else:
        wanted = [[name] for name in sorted(dict(counts.most_common(_MOST_ATTRIBUTES)))]
    learned = [_learn(names, attributes) for names in wanted]
    return [grouping for grouping in learned if grouping.groups]


def _learn(names: list[str], attributes: Attributes) -> Grouping:
    edges = [_edges([user.get(name) for user in attributes]) for name in names]
    grouping = Grouping(names, edges, [])
    sizes = Counter(map(grouping.labels, attributes))
    groups = [
        [str(part) for part in labels]
        for labels, size in sizes.items()
        if size >= SMALLEST_GROUP and None not in labels
    ]
    return replace(grouping, groups=sorted(groups))


def _edges(values: list[Any]) -> list[float] | None:
    """Bracket edges for a number with many values, or None for a category."""
    given = [value for value in values if value is not None]
    numbers = [n for v in given if not _is_code(v) and (n := as_number(v)) is not None]
    if len(numbers) < 0.95 * len(given) or len(set(numbers)) <= _MOST_CATEGORIES:
        return None
    brackets = min(_BRACKETS, len(numbers) // (2 * SMALLEST_GROUP))
    quantiles = np.quantile(numbers, np.arange(1, brackets) / brackets)
    # Rounded, so that an edge is never one person's phone or account number.
    digits = 2 - int(np.log10(max(float(np.ptp(quantiles)), abs(quantiles).max() / 1e3, 1e-9)))
    return sorted({round(float(edge), digits) for edge in quantiles})


def _is_code(value: Any) -> bool:
    return isinstance(value, str) and re.match(r"0\d|\+", value) is not None


def membership(groupings: Sequence[Grouping], attributes: Attributes) -> sparse.csr_array:
    """Users × groups, with a 1 where the user is a member."""
    rows = [group_rows(groupings, user) if user else [] for user in attributes]
    return indicator(rows, sum(len(grouping.groups) for grouping in groupings))


def group_of_each(grouping: Grouping, attributes: Attributes) -> Ints:
    """Each user's group. Those in none share one more, after the others."""
    rest = len(grouping.groups)
    found = (grouping.position(user) if user else None for user in attributes)
    return np.array([rest if position is None else position for position in found], np.int32)


def relative_to_rest(effects: Floats, sizes: Longs) -> tuple[Floats, Floats]:
    """Split one grouping's effects into that of a user in no group, and the others' differences.

    Where few such users were seen, the average member stands in for them.
    """
    trust = sizes[-1] / (sizes[-1] + 4 * SMALLEST_GROUP)
    rest = trust * effects[-1] + (1 - trust) * np.average(effects, axis=0, weights=sizes)
    return rest.astype(np.float32), (effects[:-1] - rest).astype(np.float32)
