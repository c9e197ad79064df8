"""The shapes of reports and experiments."""

from datetime import date, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from . import limits
from .fields import EventType, Id, Name, Number
from .schemas import Request, SavedOptions


class ListCounts(BaseModel):
    lists: int
    outcomes: dict[str, int] = Field(description="By type of event, or `rating`.")
    value: float
    coverage: float = Field(description="The share of items shown. For a row, by any version.")
    popular_share: float = Field(description="Of slots, for the most popular hundredth of items.")
    new_share: float = Field(description="Of slots, for new items.")


class ListRow(ListCounts):
    day: date
    scenario: str | None
    model_version: int


class ListReport(BaseModel):
    rows: list[ListRow]
    total: ListCounts


class Accuracy(BaseModel):
    """A version on what arrived after it was made. A figure is null if nothing could test it."""

    model_version: int
    model: str
    since: datetime
    until: datetime
    ratings: int
    rmse: float | None
    baseline_rmse: float | None
    questions: int
    ndcg_at_10: float | None
    ndcg_at_10_visit_start: float | None
    ndcg_at_10_within_visit: float | None
    ndcg_at_10_error: float | None = Field(description="The standard error of its lead.")
    simple_list: str | None
    simple_ndcg_at_10: float | None
    simple_ndcg_at_10_visit_start: float | None
    simple_ndcg_at_10_within_visit: float | None


class AccuracyReport(BaseModel):
    rows: list[Accuracy] = Field(description="Oldest first.")


class Arm(Request):
    name: Name
    share: Number = Field(1, ge=1e-6, le=1e6, description="Beside those of the other arms.")
    options: SavedOptions = Field(default_factory=SavedOptions)
    model: Name | None = Field(None, description="The live version serves an arm without one.")
    params: dict[Name, Any] = Field(default_factory=dict, max_length=32)


class NewExperiment(Request):
    name: Id
    goal: list[EventType] = Field(
        min_length=1, max_length=limits.EVENT_TYPES, description="`rating` means a liked rating."
    )
    scenario: Name | None = Field(
        None, description="Without one, every list for a user takes part."
    )
    arms: list[Arm] = Field(min_length=2, max_length=limits.ARMS, description="The control first.")
    smallest_lift: Number = Field(0.1, gt=0, le=10, description="That would be worth knowing of.")


class Stop(Request):
    keep: Name | None = Field(None, description="An arm, whose options and model are adopted.")


class ArmResult(BaseModel):
    name: str
    share: float
    options: dict[str, Any]
    model: str | None
    model_version: int | None
    users: int
    converted: int
    rate: float | None
    lift: float | None = Field(description="Over the first arm: 0.2 is a fifth more.")
    interval: tuple[float, float] | None = Field(
        description="For the lift, however often you look."
    )


class Experiment(BaseModel):
    name: str
    goal: list[str]
    scenario: str | None
    status: Literal["preparing", "running", "stopped"]
    started_at: datetime
    stopped_at: datetime | None
    kept: str | None
    conclusion: Literal["too early", "no difference", "winner"]
    verdict: str
    winner: str | None
    unbalanced: bool = Field(description="The arms' sizes do not match their shares.")
    arms: list[ArmResult]


class Experiments(BaseModel):
    experiments: list[Experiment] = Field(description="Newest first.")
