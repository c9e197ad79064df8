"""A trained model: its parts, to and from an artefact. It holds the item side only."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from palate.artefacts.part import Part
from palate.artefacts.store import Artefact, ArtefactStore, NewerArtefact
from palate.contract.admin import Version
from palate.lists.ranker import Ranker
from palate.signals.descriptions import Content
from palate.signals.flow import Flow
from palate.signals.groups import Groups
from palate.signals.items import Items
from palate.signals.picks import PickModel
from palate.signals.rating.model import RatingModel
from palate.signals.sequence import Neighbours
from palate.signals.site import Debuts, Site, Survey
from palate.signals.trends import Trends


@dataclass(frozen=True)
class Model:
    """A field here is the one place where a part is registered."""

    items: Items
    groups: Groups
    rating: RatingModel
    picks: PickModel
    # Format 1 lacks these.
    site: Site = field(default_factory=Site.blank)
    after: Neighbours = field(default_factory=Neighbours.blank)
    before: Neighbours = field(default_factory=Neighbours.blank)
    flow: Flow = field(default_factory=Flow.blank)
    content: Content = field(default_factory=Content.blank)
    trends: Trends = field(default_factory=Trends.blank)
    debuts: Debuts = field(default_factory=Debuts.blank)
    survey: Survey = field(default_factory=Survey.blank)
    ranker: Ranker = field(default_factory=Ranker.blank)

    @property
    def parts(self) -> dict[str, Part]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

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
        kinds: dict[str, Any] = {each.name: each.type for each in fields(cls)}
        if any(n not in kinds or own["format"] > kinds[n].format() for n, own in stored.items()):
            raise NewerArtefact
        return cls(**{name: kinds[name].load(own) for name, own in stored.items()})

    @classmethod
    def read(cls, artefacts: ArtefactStore, version: Version) -> "Model":
        return cls.from_artefact(artefacts.read(version.folder, version.checksum))

    def is_finite(self) -> bool:
        values = [value for part in self.parts.values() for value in part.stored().values()]
        numbers = [np.asarray(value) for value in values if isinstance(value, np.ndarray | float)]
        return all(
            np.isfinite(structured_to_unstructured(each) if each.dtype.names else each).all()
            for each in numbers
        )
