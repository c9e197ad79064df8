"""Failures that a user can act on. The API sends each as a problem document, the CLI as a line."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel

_Schema = TypeVar("_Schema", bound="BaseModel")


class PalateError(Exception):
    """The message names the cause and the cure; `details` lists the fields or lines at fault."""

    status = 500

    def __init__(self, message: str, details: Sequence[Mapping[str, Any]] = ()) -> None:
        super().__init__(message)
        self.details = details


class NotFound(PalateError):
    status = 404


class Conflict(PalateError):
    status = 409


class TooLarge(PalateError):
    status = 413


class InvalidInput(PalateError):
    status = 422


class TooBusy(PalateError):
    status = 429


class Unavailable(PalateError):
    status = 503


class FitFailed(PalateError):
    """Training ran but gave no usable model."""


def overloaded() -> Unavailable:
    return Unavailable("This worker has more than it can do. Try again, or add workers.")


def invalid_field(field: str, message: str, **more: Any) -> InvalidInput:
    return InvalidInput(f"{field}: {message}", [{"field": field, "message": message, **more}])


def invalid_fields(errors: Iterable[Mapping[str, Any]], shown: int = 20) -> InvalidInput:
    """Turn pydantic's error list into one error that names each field, without echoing values."""
    details = [
        {
            "field": ".".join(_printable(part) for part in error["loc"]) or "body",
            "message": error["msg"].removeprefix("Value error, "),
        }
        for error, _ in zip(errors, range(shown), strict=False)
    ]
    summary = "; ".join(f"{detail['field']}: {detail['message']}" for detail in details[:3])
    return InvalidInput(summary, details)


def checked(schema: type[_Schema], given: Mapping[str, Any]) -> _Schema:
    from pydantic import ValidationError

    try:
        return schema.model_validate(given)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None


def _printable(part: object) -> str:
    return str(part)[:64].encode(errors="replace").decode()
