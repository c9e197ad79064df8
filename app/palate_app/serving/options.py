"""From a request's options to what a query holds: scenarios filled in, and rules read."""

from functools import reduce
from hashlib import blake2s
from typing import Any, NamedTuple, TypeVar, cast

from palate.contract.measuring import Experiment, NewExperiment
from palate.contract.schemas import ListFilters, SavedOptions, Visitor, combined
from palate.errors import invalid_field
from palate.lists.conditions import (
    ADDED_AT,
    GENRE,
    Condition,
    fold_name,
    read_condition,
    unknown_name,
)
from palate.lists.query import Rules
from palate.store import Database, experiments
from palate.store.names import EVERY_LIST, Names, get_names, no_such_scenario

_Options = TypeVar("_Options", bound=ListFilters)
_REMEMBERED = 1_000
_STRONGEST_BOOST = 1e9


class Entry(NamedTuple):
    """A user's place in an experiment."""

    experiment: Any
    place: int

    @property
    def arm(self) -> Any:
        return self.experiment.design["arms"][self.place]

    @property
    def trains(self) -> list[str]:
        """The arms that have a model of their own."""
        return [arm["name"] for arm in self.experiment.design["arms"] if arm["training"]]


class OptionReader:
    """For the names as they stand at one moment."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.type_keys = {name.casefold(): key for key, name in names.types.items()}
        self._experiments = {each.design["scenario"]: each for each in names.experiments}
        self._completed: dict[object, tuple[ListFilters, ListFilters]] = {}
        self._attributes = {GENRE, ADDED_AT, *map(fold_name, names.attributes)}

    def entry(self, user: str | None, scenario: str | None) -> Entry | None:
        """It goes by a hash of the user, so that every worker agrees without asking."""
        experiment = self._experiments.get(scenario) or self._experiments.get(None)
        if experiment is None or user is None:
            return None
        digest = blake2s(f"{experiment.salt}:{user}".encode(), digest_size=6).digest()
        luck, arms = int.from_bytes(digest) / 2**48, experiment.design["arms"]
        for place, arm in enumerate(arms):
            if (luck := luck - arm["share"]) < 0:
                return Entry(experiment, place)
        return Entry(experiment, len(arms) - 1)

    def complete(self, options: _Options, entry: Entry | None = None) -> _Options:
        """An arm's options lie above the scenario that its experiment names, and beneath others."""
        if not (options.scenario or entry or EVERY_LIST in self.names.scenarios):
            return options
        if (
            isinstance(options, Visitor)
            or len(options.exclude) + len(options.candidates or ()) > 100
        ):
            return self._layered(options, entry)
        key = id(options), entry and (entry.experiment.salt, entry.place)
        if (found := self._completed.get(key)) is None:
            if len(self._completed) >= _REMEMBERED:
                self._completed.clear()
            # The request's own are kept too, so that no other object takes their id.
            found = self._completed[key] = options, self._layered(options, entry)
        return cast(_Options, found[1])

    def _layered(self, options: _Options, entry: Entry | None) -> _Options:
        saved = self.names.scenarios
        if options.scenario and options.scenario not in saved:
            raise invalid_field("scenario", no_such_scenario(options.scenario))
        layers = [saved.get(EVERY_LIST, {}), saved.get(options.scenario or "", {})]
        if entry:
            layers.insert(2 if entry.experiment.design["scenario"] else 1, entry.arm["options"])
        layers.append({name: getattr(options, name) for name in options.model_fields_set})
        whole, known = reduce(combined, layers), type(options).model_fields
        return options.model_copy(update={name: whole[name] for name in whole.keys() & known})

    def checked(self, options: SavedOptions) -> dict[str, Any]:
        """Those that are set, if they can be saved."""
        if options.scenario is not None:
            raise invalid_field("scenario", "saved options cannot name a scenario")
        self.conditions(options)
        self.rules(options)
        return options.model_dump(exclude_unset=True)

    def conditions(self, options: ListFilters) -> list[Condition]:
        found = [read_condition("filter", t, self._attributes) for t in options.filter if t.strip()]
        if options.genre:
            found.append(Condition("=", name=GENRE, values=tuple(map(str.casefold, options.genre))))
        return found

    def rules(self, options: ListFilters) -> Rules:
        boosts, caps = map(self._boost, options.boost), map(self._cap, options.max_per)
        return Rules((*boosts,), (*caps,), options.novelty, options.diversity, options.explore)

    def _boost(self, text: str) -> tuple[float, Condition]:
        try:
            factor = float(text[: text.index(":")])
        except ValueError:
            factor = 0
        if not 1 / _STRONGEST_BOOST <= factor <= _STRONGEST_BOOST:
            raise invalid_field("boost", "give a factor above 0 and a condition: 2:brand = 'Acme'")
        return factor, read_condition("boost", text, self._attributes, text.index(":") + 1)

    def _cap(self, text: str) -> tuple[str, int]:
        name, _, most = (part.strip() for part in text.rpartition(":"))
        if not (name and most.isdecimal() and len(most) < 10 and int(most)):
            raise invalid_field("max_per", "give an attribute and a count from 1: brand:2")
        if (name := fold_name(name.strip('"'))) not in self._attributes:
            raise invalid_field("max_per", unknown_name(name))
        return name, int(most)


def start_experiment(db: Database, new: NewExperiment) -> Experiment:
    reader = OptionReader(get_names(db))
    for arm in new.arms:
        reader.checked(arm.options)
    return experiments.start_experiment(db, new)
