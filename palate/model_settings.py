"""Each family of models' settings, with their limits. None means "choose from the data".

These live apart from the trainer so that the API can refuse a bad request before queueing it.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from palate.contract.fields import Name


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number")
    return value


def _split_groupings(value: Any) -> Any:
    """Read "age*gender,occupation" as [["age", "gender"], ["occupation"]]."""
    if isinstance(value, str):
        value = value.split(",")
    if not isinstance(value, list):
        return value
    return [[n.strip() for n in g.split("*")] if isinstance(g, str) else g for g in value]


_Whole = Annotated[int, BeforeValidator(_not_boolean)]
_Real = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Factors = Annotated[_Whole, Field(ge=1, le=256)]
Epochs = Annotated[_Whole, Field(ge=1, le=5_000)]
Penalty = Annotated[_Real, Field(ge=0, le=1e9)]
Ridge = Annotated[_Real, Field(ge=1e-4, le=1e9)]
Groupings = Annotated[
    list[Annotated[list[Name], Field(min_length=1, max_length=4)]],
    Field(min_length=1, max_length=32),
    BeforeValidator(_split_groupings),
]


class ModelSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: Annotated[_Whole, Field(ge=0, lt=2**32)] = 0


class ServedSettings(ModelSettings):
    groupings: Groupings | None = None
    pick_factors: Factors | None = None


class LinearSettings(ServedSettings):
    sigma: Annotated[_Real, Field(gt=0, le=1e10)] | None = None
    calibration: (
        Annotated[list[tuple[_Real, Annotated[_Real, Field(gt=0)]]], Field(max_length=63)] | None
    ) = None


class BaselineSettings(LinearSettings):
    regularization: Ridge | None = None


class BayesSettings(ServedSettings):
    factors: Factors | None = None
    epochs: Epochs | None = None


class SgdSettings(LinearSettings):
    factors: Factors = 20
    epochs: Epochs = 50
    learning_rate: Annotated[_Real, Field(gt=0, le=1e3)] = 0.01
    regularization: Penalty | None = None
    fold_in_regularization: Ridge | None = None
    bias_regularization: Ridge | None = None


class BcsSettings(LinearSettings):
    factors: Factors = 20
    epochs: Epochs | None = None
    bias_regularization: Ridge | None = None
    lambda_u: Ridge | None = None
    regularization: Penalty | None = None
    eta: Penalty | None = None
    fold_in_regularization: Ridge | None = None
    genre_weights: Literal["balanced", "printed"] = "balanced"


class KnnSettings(ModelSettings):
    neighbours: Annotated[_Whole, Field(ge=1, le=1_000)] = 20
