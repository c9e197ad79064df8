from palate import lifecycle
from palate.contract.admin import Version, Versions
from palate.registry import SERVED_MODELS
from palate.store import versions
from palate_app.api.routing import Serial, new_router
from palate_app.api.service import CurrentService

router = new_router("Models", "/admin/models")


@router.get("")
def list_models(service: CurrentService) -> Versions:
    """Newest first."""
    return versions.list_versions(service.db).model_copy(update={"trainable": list(SERVED_MODELS)})


@router.post("/{version}/activate")
def activate_model(service: CurrentService, version: Serial) -> Version:
    """Serve this version. A rollback pins it: automatic training stops until you train again."""
    activated = lifecycle.activate(service.db, service.live.artefacts, version)
    service.live.refresh()
    return activated


@router.post("/resume", status_code=204)
def resume_training(service: CurrentService) -> None:
    """After a rollback, let automatic training go on with the live version's settings."""
    versions.resume(service.db)


@router.delete("/{version}", status_code=204)
def delete_model(service: CurrentService, version: Serial) -> None:
    lifecycle.delete(service.db, service.live.artefacts, version)
