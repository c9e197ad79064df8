"""The options of a list, as keyword arguments."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

from ..contract.names import Likeness, RankBy, Seen

AnyId = str | int
Time = float | datetime | None
Texts = str | Sequence[str]


class _Shared(TypedDict, total=False):
    offset: int
    genre: Texts
    exclude: Sequence[AnyId]
    candidates: Sequence[AnyId] | None
    at: Time
    seen: Seen
    seen_as: str
    filter: Texts
    boost: Texts
    max_per: Texts
    novelty: float
    diversity: float
    explore: float
    scenario: str


class TopOptions(_Shared, total=False):
    rank_by: RankBy
    explain: bool


class SimilarOptions(_Shared, total=False):
    user: AnyId
    kind: Likeness


class SavedOptions(TopOptions, total=False):
    n: int
    kind: Likeness
