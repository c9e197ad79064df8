from typing import Annotated, Any

from fastapi import Body
from pydantic import BeforeValidator

from palate.contract.admin import Scenario, Scenarios
from palate.contract.fields import Id
from palate.contract.schemas import SavedOptions
from palate.store import names
from palate_app.api.routing import new_router
from palate_app.api.service import CurrentService
from palate_app.serving.options import OptionReader

router = new_router("Scenarios", "/admin/scenarios")


def _unwrapped(body: Any) -> Any:
    """So that a GET can be PUT back."""
    is_wrapped = isinstance(body, dict) and body.keys() - {"name"} == {"options"}
    return body["options"] if is_wrapped else body


@router.get("")
def list_scenarios(service: CurrentService) -> Scenarios:
    saved = names.get_names(service.db).scenarios.items()
    return Scenarios(scenarios=[Scenario(name=name, options=options) for name, options in saved])


@router.get("/{name:id}")
def get_scenario(service: CurrentService, name: Id) -> Scenario:
    return names.get_scenario(service.db, name)


@router.put("/{name:id}")
def put_scenario(
    service: CurrentService,
    name: Id,
    options: Annotated[SavedOptions, BeforeValidator(_unwrapped), Body()],
) -> Scenario:
    """Save options that a list then asks for by name."""
    checked = OptionReader(names.get_names(service.db)).checked(options)
    return names.put_scenario(service.db, Scenario(name=name, options=checked))


@router.delete("/{name:id}", status_code=204)
def delete_scenario(service: CurrentService, name: Id) -> None:
    names.delete_scenario(service.db, name)
