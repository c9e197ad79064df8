"""A trained model: its parts, to and from an artefact. It holds the item side only."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from palate.artefacts.part import Part
from palate.artefacts.store import Artefact, NewerArtefact
from palate.signals.groups import Groups
from palate.signals.items import Items
from palate.signals.picks import PickModel
from palate.signals.rating.model import RatingModel


@dataclass(frozen=True)
class Model:
    """A field here is the one place where a part is registered."""

    items: Items
    groups: Groups
    rating: RatingModel
    picks: PickModel

    @property
    def parts(self) -> dict[str, Part]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_artefact(self, description: dict[str, Any]) -> Artefact:
        parts: dict[str, dict[str, Any]] = {name: {} for name in self.parts}
        arrays = {}
        for owner, part in self.parts.items():
            for name, value in part.stored().items():
                if isinstance(value, np.ndarray):
                    arrays[f"{owner}.{name}"] = value
                else:
                    parts[owner][name] = value
        return Artefact({**description, "parts": parts}, arrays)

    @classmethod
    def from_artefact(cls, artefact: Artefact) -> "Model":
        stored = {owner: dict(values) for owner, values in artefact.manifest["parts"].items()}
        for path, array in artefact.arrays.items():
            owner, name = path.split(".")
            stored[owner][name] = array
        kinds: dict[str, Any] = {field.name: field.type for field in fields(cls)}
        if any(n not in kinds or own["format"] > kinds[n].format() for n, own in stored.items()):
            raise NewerArtefact
        return cls(**{name: kinds[name].load(own) for name, own in stored.items()})

    def is_finite(self) -> bool:
        values = [value for part in self.parts.values() for value in part.stored().values()]
        numbers = [np.asarray(value) for value in values if isinstance(value, np.ndarray | float)]
        return all(
            np.isfinite(structured_to_unstructured(each) if each.dtype.names else each).all()
            for each in numbers
        )
