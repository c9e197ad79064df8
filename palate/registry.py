"""Every model, by name. Requests, commands, the dashboard and the trainer all read this."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import ValidationError

from palate.errors import InvalidInput, invalid_fields
from palate.model_settings import (
    BaselineSettings,
    BayesSettings,
    BcsSettings,
    KnnSettings,
    ModelSettings,
    SgdSettings,
)


class Registered(NamedTuple):
    settings: type[ModelSettings]
    family: str | None = None
    """What fits it, in the trainer's `models`. Without one, it can be evaluated but not served."""
    needs_attributes: bool = False
    needs_genres: bool = False


MODELS = {
    "bayes": Registered(BayesSettings, "bayes"),
    "mf-mpc": Registered(SgdSettings, "sgd"),
    "svdpp": Registered(SgdSettings, "sgd"),
    "mf": Registered(SgdSettings, "sgd"),
    "bcs": Registered(BcsSettings, "bcs"),
    "bcs-user": Registered(BcsSettings, "bcs", needs_attributes=True),
    "bcs-item": Registered(BcsSettings, "bcs", needs_genres=True),
    "bcs-user-item": Registered(BcsSettings, "bcs", needs_attributes=True, needs_genres=True),
    "baseline": Registered(BaselineSettings, "baseline"),
    "user-mean": Registered(ModelSettings),
    "user-knn": Registered(KnnSettings),
}
SERVED_MODELS = tuple(name for name, model in MODELS.items() if model.family)
DEFAULT_MODEL = SERVED_MODELS[0]

if TYPE_CHECKING:
    ServedModel = str
    ComparedModel = str
else:
    ServedModel = Literal[SERVED_MODELS]
    ComparedModel = Literal[tuple(MODELS)]


def parse_settings(model: str, params: Mapping[str, Any]) -> ModelSettings:
    schema = MODELS[model].settings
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
    known = {name for model in models for name in MODELS[model].settings.model_fields}
    return [
        parse_settings(
            model,
            {
                k: v
                for k, v in params.items()
                if k in MODELS[model].settings.model_fields or k not in known
            },
        )
        for model in models
    ]
