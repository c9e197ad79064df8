"""From a request's options to what a query holds: scenarios filled in, and rules read."""

from collections.abc import Mapping
from typing import Any, TypeVar

from palate.contract.schemas import ListFilters, SavedOptions
from palate.errors import InvalidInput
from palate.lists.conditions import (
    ADDED_AT,
    GENRE,
    Condition,
    fold_name,
    read_condition,
    unknown_name,
)
from palate.lists.query import Rules
from palate.store.names import Names, no_such_scenario

_Options = TypeVar("_Options", bound=ListFilters)
ADDED_UP = ("exclude", "filter", "boost", "max_per")
_STRONGEST_BOOST = 1e9


def laid_over(options: _Options, beneath: Mapping[str, Any]) -> _Options:
    """What `options` sets wins, except that rules and exclusions add up."""
    known = {name: value for name, value in beneath.items() if name in type(options).model_fields}
    update = {name: value for name, value in known.items() if name not in options.model_fields_set}
    update |= {name: [*known[name], *getattr(options, name)] for name in ADDED_UP if name in known}
    return options.model_copy(update=update)


class OptionReader:
    """For the names as they stand at one moment."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.type_keys = {name.casefold(): key for key, name in names.types.items()}
        self._attributes = {GENRE, ADDED_AT, *map(fold_name, names.attributes)}

    def complete(self, options: _Options) -> _Options:
        if options.scenario is None:
            return options
        if (saved := self.names.scenarios.get(options.scenario)) is None:
            raise _invalid("scenario", no_such_scenario(options.scenario))
        return laid_over(options, saved)

    def checked(self, options: SavedOptions) -> dict[str, Any]:
        """Those that are set, if they can be saved."""
        if options.scenario is not None:
            raise _invalid("scenario", "saved options cannot name a scenario")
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
            raise _invalid("boost", "give a factor above 0 and a condition: 2:brand = 'Acme'")
        return factor, read_condition("boost", text, self._attributes, text.index(":") + 1)

    def _cap(self, text: str) -> tuple[str, int]:
        name, _, most = (part.strip() for part in text.rpartition(":"))
        if not (name and most.isdecimal() and len(most) < 10 and int(most)):
            raise _invalid("max_per", "give an attribute and a count from 1: brand:2")
        if (name := fold_name(name.strip('"'))) not in self._attributes:
            raise _invalid("max_per", unknown_name(name))
        return name, int(most)


def _invalid(field: str, message: str) -> InvalidInput:
    return InvalidInput(f"{field}: {message}", [{"field": field, "message": message}])
