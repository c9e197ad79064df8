"""The shapes of the data routes' requests and answers, shared by the API and the client."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, StrictBool, with_config
from typing_extensions import TypedDict

from . import limits
from .fields import AnyTime, Attributes, EventType, Genres, Id, Name, Number, Timestamp, Title

Basis = Literal["ratings", "events", "attributes", "popularity"]
RankBy = Literal["relevance", "rating", "trending"]
Seen = Literal["auto", "exclude", "include", "only"]
AT_MOST_A_BATCH = Field(max_length=limits.BATCH, fail_fast=True)
At = Annotated[AnyTime | None, Field(description="The time of asking, now by default.")]


class Request(BaseModel):
    """A misspelt field is refused rather than silently dropped."""

    model_config = ConfigDict(extra="forbid")


# Rows of a batch are typed dicts, which validate several times faster than models.
@with_config(extra="forbid")
class NewRating(TypedDict):
    user: Id
    item: Id
    rating: Number
    timestamp: NotRequired[Timestamp | None]


@with_config(extra="forbid")
class Pair(TypedDict):
    user: Id
    item: Id


@with_config(extra="forbid")
class VisitorRating(TypedDict):
    item: Id
    rating: Number
    timestamp: NotRequired[AnyTime | None]


@with_config(extra="forbid")
class VisitorEvent(TypedDict):
    item: Id
    type: EventType
    timestamp: NotRequired[Timestamp | None]
    value: NotRequired[Number | None]


@with_config(extra="forbid")
class NewEvent(VisitorEvent):
    user: Id
    list_id: NotRequired[Name | None]


class Pairs(Request):
    pairs: Annotated[list[Pair], AT_MOST_A_BATCH]
    at: At = None


class ListFilters(Request):
    n: int = Field(10, ge=1, le=limits.LIST_LENGTH)
    offset: int = Field(0, ge=0, le=limits.LIST_OFFSET)
    genre: list[Name] = Field(
        default_factory=list,
        max_length=limits.GENRES_PER_ITEM,
        description="Keep items with any of these genres.",
    )
    exclude: Annotated[list[Id], AT_MOST_A_BATCH] = Field(default_factory=list)


class ListOptions(ListFilters):
    rank_by: RankBy = "relevance"
    explain: bool = False
    at: At = None
    seen: Seen = Field("auto", description="Whether items that the user has touched may be listed.")


class Visitor(ListOptions):
    ratings: Annotated[list[VisitorRating], AT_MOST_A_BATCH] = Field(default_factory=list)
    events: Annotated[list[VisitorEvent], AT_MOST_A_BATCH] = Field(default_factory=list)
    attributes: Attributes | None = None
    candidates: Annotated[list[Id], AT_MOST_A_BATCH] | None = Field(
        None, description="Rank only these items."
    )


class Replacement(Request):
    id: Id | None = Field(None, exclude=True, description="Ignored, so a GET can be PUT back.")


class UserBody(Replacement):
    attributes: Attributes = Field(default_factory=dict)


class ItemBody(Replacement):
    """A field that is left out keeps its value."""

    title: Title | None = None
    genres: Genres = Field(default_factory=list)
    hidden: StrictBool = False


class WriteCounts(BaseModel):
    stored: int
    ignored: int


class Prediction(BaseModel):
    user: str
    item: str
    rating: float
    like_probability: float
    basis: Basis
    model_version: int


class Predictions(BaseModel):
    predictions: list[Prediction]


class Reason(BaseModel):
    item: str
    title: str | None
    rating: float | None = Field(description="What the user gave this item.")
    type: str | None = Field(None, description="Or the strongest of their events with it.")
    contribution: float = Field(description="About how much this adds to the score.")


class Recommendation(BaseModel):
    item: str
    title: str | None
    rating: float | None = Field(description="Null if the model has seen no ratings.")
    score: float
    like_probability: float | None
    because: list[Reason] | None = None
    why: list[Literal["again", "trending", "new"]] | None = None


class TopList(BaseModel):
    user: str | None
    basis: Basis
    model_version: int
    items: list[Recommendation]


class Neighbour(BaseModel):
    item: str
    title: str | None
    score: float


class SimilarList(BaseModel):
    item: str
    model_version: int
    items: list[Neighbour]


class User(BaseModel):
    id: str
    attributes: dict[str, Any]


class Item(BaseModel):
    id: str
    title: str | None
    genres: list[str]
    hidden: bool


class StoredRating(BaseModel):
    item: str
    title: str | None
    rating: float
    timestamp: float | None


class StoredEvent(BaseModel):
    item: str
    title: str | None
    type: str
    timestamp: float | None
    value: float | None
    list_id: str | None


class Page(BaseModel):
    next_cursor: str | None = Field(description="Pass as `cursor` for the next page.")


class UserPage(Page):
    users: list[User]


class ItemPage(Page):
    items: list[Item]


class RatingPage(Page):
    user: str
    ratings: list[StoredRating]


class EventPage(Page):
    user: str
    events: list[StoredEvent]
