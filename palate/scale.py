"""The range that ratings lie in, and the point above which one counts as liked."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from palate.contract.limits import RATING_MAGNITUDE
from palate.errors import InvalidInput, invalid_field

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LIKED_SHARE = 0.625


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    liked_above: float | None = None

    def __post_init__(self) -> None:
        if not -RATING_MAGNITUDE <= self.low < self.high <= RATING_MAGNITUDE:
            raise InvalidInput(
                f"The scale {self} needs a minimum below its maximum, "
                f"both within ±{RATING_MAGNITUDE:g}."
            )
        if not self.low <= self.threshold < self.high:
            raise InvalidInput(
                f"liked_above must be at least {self.low:g} and below {self.high:g}, "
                f"not {self.threshold:g}."
            )

    @classmethod
    def parse(cls, text: str) -> "Scale":
        try:
            low, high = map(float, text.split(":"))
        except ValueError:
            raise InvalidInput(f"Write the scale as MIN:MAX, such as 1:5, not {text!r}.") from None
        return cls(low, high)

    @property
    def threshold(self) -> float:
        """A rating above this is liked."""
        if self.liked_above is not None:
            return self.liked_above
        return self.low + LIKED_SHARE * (self.high - self.low)

    def is_liked(self, ratings: "np.ndarray") -> "NDArray[np.bool_]":
        """Compared at the ratings' own precision, so a float32 3.7 is not above 3.7."""
        return ratings > float(self.threshold)

    def check(self, ratings: list[float]) -> None:
        """Refuse the list if any rating lies outside the scale."""
        if ratings and (min(ratings) < self.low or max(ratings) > self.high):
            index = next(i for i, r in enumerate(ratings) if not self.low <= r <= self.high)
            field = f"{index}.rating" if len(ratings) > 1 else "rating"
            message = (
                f"{ratings[index]:g} is outside the scale {self}. Correct it, or change the "
                "scale with `palate settings --scale MIN:MAX` or PUT /admin/settings."
            )
            raise invalid_field(field, message)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"


ASSUMED_SCALE = Scale(1, 5)
