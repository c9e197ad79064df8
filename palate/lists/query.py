"""What a list is asked for, in a model's own rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from palate.kernels.compile import Ints
from palate.signals.scorer import Profile


@dataclass(slots=True)
class Query:
    user: Profile
    n: int
    offset: int = 0
    rank_by: str = "relevance"
    """A name in `RANKERS`."""
    similar_to: int = -1
    genres: Sequence[str] = ()
    excluded: Ints | None = None
    only: Ints | None = None
