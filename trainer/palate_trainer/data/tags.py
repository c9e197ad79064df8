"""Genres, and the words and years in titles, as features of items."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse


def tag_features(
    tags: Sequence[Sequence[str]], fewest: int = 1, most: int | None = None
) -> tuple[list[str], sparse.csr_array]:
    """The tags that at least `fewest` rows have in any case, and rows × tags with a 1 for each."""
    unique = [list(dict.fromkeys(map(str.casefold, row))) for row in tags]
    counts = Counter(tag for row in unique for tag in row)
    names = sorted(tag for tag, count in counts.most_common(most) if count >= fewest)
    column = {tag: index for index, tag in enumerate(names)}
    rows = [[column[tag] for tag in row if tag in column] for row in unique]
    return names, indicator(rows, len(names))


def indicator(rows: list[list[int]], width: int) -> sparse.csr_array:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter((column for row in rows for column in row), np.int32, starts[-1])
    return sparse.csr_array(
        (np.ones(len(columns), np.float32), columns, starts), (len(rows), width)
    )
