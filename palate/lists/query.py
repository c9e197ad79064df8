"""What a list is asked for, in a model's own rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from palate.contract.schemas import Seen
from palate.kernels.compile import Ints
from palate.signals.signal import Profile


@dataclass(slots=True)
class Query:
    user: Profile
    n: int
    offset: int = 0
    rank_by: str = "relevance"
    """A name in `RANKERS`."""
    similar_to: int = -1
    at: float = math.inf
    seen: Seen = "auto"
    genres: Sequence[str] = ()
    excluded: Ints | None = None
    only: Ints | None = None
