"""Saved rules for the site's rows."""

from typing import Any

from palate.contract.admin import Scenario
from palate.contract.schemas import SavedOptions
from palate.errors import checked
from palate.store import names
from palate_app.api.service import Service
from palate_app.dashboard.forms import LIST_OPTIONS, Form
from palate_app.serving.options import OptionReader


def read(service: Service, _address: Form) -> dict[str, Any]:
    return {"names": names.get_names(service.db)}


def save_scenario(service: Service, form: Form) -> str:
    """Options that the form has no field for stay as they were."""
    known, name = (
        names.get_names(service.db),
        checked(Scenario, {"name": form["name"], "options": {}}).name,
    )
    kept = {
        key: value
        for key, value in known.scenarios.get(name, {}).items()
        if key not in LIST_OPTIONS
    }
    options = OptionReader(known).checked(checked(SavedOptions, kept | form.list_options()))
    names.put_scenario(service.db, Scenario(name=name, options=options))
    return f"The scenario {name} was saved."


def delete_scenario(service: Service, form: Form) -> str:
    names.delete_scenario(service.db, form["name"])
    return f"The scenario {form['name']} was deleted."


ACTIONS = save_scenario, delete_scenario
