"""What a request for a list may name: types of event, attributes, scenarios and experiments."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select

from palate.contract import limits
from palate.contract.admin import Scenario
from palate.errors import Conflict, InvalidInput, NotFound
from palate.store.database import Database, Write
from palate.store.state import mark_names_changed, read_types
from palate.store.tables import IS_RUNNING, attribute_names, experiments, scenarios

EVERY_LIST = "*"
"""The scenario of this name lies beneath all lists."""


class Names(NamedTuple):
    types: dict[int, str]
    """By key."""
    attributes: set[str]
    scenarios: dict[str, dict[str, Any]]
    experiments: Sequence[Any] = ()
    """The rows of those that are running."""


def read_names(connection: Connection) -> Names:
    saved = connection.execute(select(scenarios).order_by(scenarios.c.name))
    by_name = {row.name: row.options for row in saved}
    running = connection.execute(select(experiments).where(IS_RUNNING)).all()
    attributes = set(connection.scalars(select(attribute_names)))
    return Names(read_types(connection), attributes, by_name, running)


def get_names(db: Database) -> Names:
    with db.snapshot() as connection:
        return read_names(connection)


def require_few_attributes(names: set[str]) -> None:
    if len(names) > limits.ITEM_ATTRIBUTE_NAMES:
        raise InvalidInput(
            f"That makes more than {limits.ITEM_ATTRIBUTE_NAMES:,} names of items' attributes. "
            "Put rare ones in a list under one name."
        )


def ensure_attribute_names(write: Write, names: Iterable[str]) -> None:
    if folded := set(map(str.casefold, set(names))):
        stored = set(write.connection.scalars(select(attribute_names)))
        if new := sorted(folded - stored):
            require_few_attributes(stored | folded)
            write.bulk_insert(attribute_names, [(name,) for name in new])
            mark_names_changed(write)


def put_scenario(db: Database, scenario: Scenario) -> Scenario:
    with db.write() as write:
        save_scenario(write, scenario.name, scenario.options)
    return scenario


def save_scenario(write: Write, name: str, options: dict[str, Any]) -> None:
    write.connection.execute(delete(scenarios).where(scenarios.c.name == name))
    if write.run("SELECT count(*) FROM palate_scenarios")[0][0] >= limits.SCENARIOS:
        raise Conflict(f"There are {limits.SCENARIOS:,} scenarios already. Delete one.")
    write.connection.execute(insert(scenarios).values(name=name, options=options))
    mark_names_changed(write)


def get_scenario(db: Database, name: str) -> Scenario:
    with db.read() as connection:
        options = connection.scalar(select(scenarios.c.options).where(scenarios.c.name == name))
    if options is None:
        raise NotFound(no_such_scenario(name))
    return Scenario(name=name, options=options)


def delete_scenario(db: Database, name: str) -> None:
    with db.write() as write:
        if not write.connection.execute(delete(scenarios).where(scenarios.c.name == name)).rowcount:
            raise NotFound(no_such_scenario(name))
        mark_names_changed(write)


def no_such_scenario(name: str) -> str:
    return f"There is no scenario {name!r}. Save it with PUT /admin/scenarios/NAME."
