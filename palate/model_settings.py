"""The models by name, with their settings and limits. None means "choose from the data".

These live apart from the trainer so that the API can refuse a bad request before queueing it.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from palate.errors import InvalidInput, invalid_fields
from palate.fields import Name

ServedModel = Literal[
    "bayes", "mf-mpc", "svdpp", "mf", "bcs", "bcs-user", "bcs-item", "bcs-user-item", "baseline"
]
ComparedModel = Literal[ServedModel, "user-mean", "user-knn"]
DEFAULT_MODEL: ServedModel = "bayes"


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


SETTINGS: dict[str, type[ModelSettings]] = {
    "bayes": BayesSettings,
    **dict.fromkeys(["mf-mpc", "svdpp", "mf"], SgdSettings),
    **dict.fromkeys(["bcs", "bcs-user", "bcs-item", "bcs-user-item"], BcsSettings),
    "baseline": BaselineSettings,
    "user-mean": ModelSettings,
    "user-knn": KnnSettings,
}
SERVED_MODELS: tuple[ServedModel, ...] = get_args(ServedModel)
NEEDS_ATTRIBUTES = {"bcs-user", "bcs-user-item"}
NEEDS_GENRES = {"bcs-item", "bcs-user-item"}


def parse_settings(model: str, params: Mapping[str, Any]) -> ModelSettings:
    schema = SETTINGS[model]
    if unknown := params.keys() - schema.model_fields.keys():
        raise InvalidInput(
            f"{model} has no setting {min(unknown)!r}. It has {', '.join(schema.model_fields)}."
        )
    try:
        return schema.model_validate(params)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def share_settings(models: list[ComparedModel], params: Mapping[str, Any]) -> list[ModelSettings]:
    """Give each model the settings that it has. A setting that none of them has is an error."""
    known = {name for model in models for name in SETTINGS[model].model_fields}
    return [
        parse_settings(
            model,
            {
                k: v
                for k, v in params.items()
                if k in SETTINGS[model].model_fields or k not in known
            },
        )
        for model in models
    ]
