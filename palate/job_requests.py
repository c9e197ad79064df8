"""What a job is asked to do. The API and the commands check it, and the trainer reads it back."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictBool, model_validator

from palate.contract.fields import Name, Number
from palate.contract.schemas import NewRating, Request
from palate.registry import (
    DEFAULT_MODEL,
    ComparedModel,
    ServedModel,
    parse_settings,
    share_settings,
)

Params = Annotated[dict[Name, Any], Field(max_length=32)]


class ModelRequest(Request):
    model: ServedModel = DEFAULT_MODEL
    params: Params = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_params(self) -> Self:
        settings = parse_settings(self.model, self.params)
        self.params = settings.model_dump(exclude_unset=True)
        return self


class TrainRequest(ModelRequest):
    evaluate: StrictBool = True
    activate: StrictBool = True


class TuneRequest(ModelRequest):
    """`params` stay fixed; the rest are searched."""

    seconds: Number = Field(60, ge=1, le=24 * 3600)
    trials: int = Field(200, ge=1, le=10_000, strict=True)


class EvaluateRequest(Request):
    models: list[ComparedModel] = Field([DEFAULT_MODEL, "baseline"], min_length=1, max_length=16)
    params: Params = Field(default_factory=dict)
    folds: int | None = Field(None, ge=2, le=20, strict=True)
    split: Literal["replay", "random", "time"] | None = Field(
        None, description="By default `replay` if the data is dated and `folds` is not given."
    )
    test: list[NewRating] | None = Field(
        None, min_length=1, fail_fast=True, description="Score these instead of splitting."
    )

    @model_validator(mode="after")
    def _check_params(self) -> Self:
        share_settings(self.models, self.params)
        return self
