from app.api.routing import Serial, new_router
from app.api.service import Worker
from palate import lifecycle
from palate.admin_schemas import Version, Versions
from palate.store import versions

router = new_router("Models", "/admin/models")


@router.get("")
def list_models(service: Worker) -> Versions:
    """Newest first."""
    return versions.list_versions(service.db)


@router.post("/{version}/activate")
def activate_model(service: Worker, version: Serial) -> Version:
    """Serve this version. A rollback pins it: automatic training stops until you train again."""
    activated = lifecycle.activate(service.db, service.live.artefacts, version)
    service.live.refresh()
    return activated


@router.delete("/{version}", status_code=204)
def delete_model(service: Worker, version: Serial) -> None:
    lifecycle.delete(service.db, service.live.artefacts, version)
