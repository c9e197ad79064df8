"""What a list is asked for, in a model's own rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from palate.contract.names import Seen
from palate.kernels.compile import Floats, Ints
from palate.lists.conditions import Condition
from palate.signals.signal import Profile


class Rules(NamedTuple):
    boosts: Sequence[tuple[float, Condition]] = ()
    caps: Sequence[tuple[str, int]] = ()
    novelty: float = 0
    diversity: float = 0
    explore: float = 0


NO_RULES = Rules()


class Pool(NamedTuple):
    rows: Ints
    """In order."""
    features: Floats
    """Features × rows."""
    views: tuple[Any, ...]
    """What each signal read."""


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
    conditions: Sequence[Condition] = ()
    excluded: Ints | None = None
    only: Ints | None = None
    rules: Rules = NO_RULES
    pool: Pool | None = None
    """What the ranker first scored, which the reasons use again."""
