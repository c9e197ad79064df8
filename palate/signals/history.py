"""What is known of one user, in a model's own rows."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Doubles, Flags, Ints

NO_ROWS = np.empty(0, np.int32)


class History(NamedTuple):
    rows: Ints
    """The rated items, in order."""
    ratings: Doubles
    liked: Flags
    groups: Ints


NO_HISTORY = History(NO_ROWS, np.empty(0), np.empty(0, bool), NO_ROWS)
