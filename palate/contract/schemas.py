"""The shapes of the data routes' requests and answers, shared by the API and the client."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    with_config,
)
from typing_extensions import TypedDict

from . import limits
from .fields import (
    AnyTime,
    Attributes,
    ConditionText,
    Description,
    EventType,
    Genres,
    Id,
    ListId,
    Name,
    Number,
    Share,
    Timestamp,
    Title,
)
from .names import Basis, Likeness, RankBy, Seen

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
    list_id: NotRequired[ListId]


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
    list_id: NotRequired[ListId]


class Pairs(Request):
    pairs: Annotated[list[Pair], AT_MOST_A_BATCH]
    at: At = None


Ids = Annotated[list[Id], AT_MOST_A_BATCH]
RuleTexts = Annotated[
    list[ConditionText],
    Field(max_length=limits.RULES),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class ListFilters(Request):
    """What every list takes."""

    n: int = Field(10, ge=1, le=limits.LIST_LENGTH)
    offset: int = Field(0, ge=0, le=limits.LIST_OFFSET)
    genre: list[Name] = Field(
        default_factory=list,
        max_length=limits.GENRES_PER_ITEM,
        description="Keep items with any of these genres.",
    )
    exclude: Ids = Field(default_factory=list)
    candidates: Ids | None = Field(None, description="Rank only these items.")
    at: At = None
    seen: Seen = Field("auto", description="Whether items that the user has touched may be listed.")
    seen_as: EventType | None = Field(None, description="Only items with such an event of theirs.")
    filter: RuleTexts = Field(default_factory=list, description="price < 50 AND in_stock")
    boost: RuleTexts = Field(default_factory=list, description="2:brand = 'Acme'")
    max_per: RuleTexts = Field(default_factory=list, description="brand:2")
    novelty: Share = Field(0, description="Away from the popular.")
    diversity: Share = Field(0, description="Away from near duplicates.")
    explore: Share = Field(0, description="The share of slots for new items.")
    scenario: Name | None = Field(None, description="A saved set of options.")


REPEATABLE = ("genre", "exclude", "candidates", "filter", "boost", "max_per")
ADDED_UP = ("exclude", "filter", "boost", "max_per")


def combined(beneath: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Of two sets of options the upper wins, except that rules and exclusions add up."""
    both = beneath.keys() & above.keys() & set(ADDED_UP)
    return {**beneath, **above} | {n: list(dict.fromkeys([*beneath[n], *above[n]])) for n in both}


class ListOptions(ListFilters):
    rank_by: RankBy = "relevance"
    explain: bool = False


class SimilarOptions(ListFilters):
    user: Id | None = Field(None, description="Leave out what `seen` does for this user.")
    kind: Likeness = "alike"


class SavedOptions(ListOptions):
    """Each route takes those that it knows."""

    kind: Likeness = "alike"


class Visitor(ListOptions):
    user: Id | None = Field(None, description="A stored user, to whose history this one is added.")
    ratings: Annotated[list[VisitorRating], AT_MOST_A_BATCH] = Field(default_factory=list)
    events: Annotated[list[VisitorEvent], AT_MOST_A_BATCH] = Field(default_factory=list)
    attributes: Attributes | None = None


class Replacement(Request):
    id: Id | None = Field(None, exclude=True, description="Ignored, so a GET can be PUT back.")


class UserBody(Replacement):
    attributes: Attributes = Field(default_factory=dict)


class NewUser(UserBody):
    id: Id = Field(validation_alias=AliasChoices("id", "user"))


class Merge(Request):
    source: Id = Field(alias="from", description="The visitor, who is then removed.")


class Merged(BaseModel):
    """How many the account has gained."""

    ratings: int
    events: int


class ItemBody(Replacement):
    """A field that is left out keeps its value."""

    title: Title | None = None
    genres: Genres = Field(default_factory=list)
    hidden: StrictBool = False
    description: Description | None = None
    added_at: AnyTime | None = None
    attributes: Attributes = Field(
        default_factory=dict, description="Merged by name. Null removes one."
    )


class NewItem(ItemBody):
    id: Id = Field(validation_alias=AliasChoices("id", "item"), exclude=True)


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


class Listing(BaseModel):
    model_version: int
    list_id: str = Field(description="Send it back with an event or rating, to credit this list.")
    arm: str | None = Field(None, description="The user's, while an experiment runs.")


class TopList(Listing):
    user: str | None
    basis: Basis
    items: list[Recommendation]


class Neighbour(BaseModel):
    item: str
    title: str | None
    score: float


class SimilarList(Listing):
    item: str
    items: list[Neighbour]


class User(BaseModel):
    id: str
    attributes: dict[str, Any]


class Item(BaseModel):
    id: str
    title: str | None
    genres: list[str]
    hidden: bool
    description: str | None
    added_at: float | None
    attributes: dict[str, Any]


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
