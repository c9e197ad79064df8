import re
import tempfile
from collections.abc import AsyncIterator
from typing import IO, Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from palate.contract.admin import (
    FileFormat,
    ImportOptions,
    ImportReport,
    Imports,
    Kind,
    SettingsChange,
    Stats,
    StoreSettings,
    Undone,
)
from palate.errors import PalateError, checked
from palate.store import stats
from palate.store.imports import log
from palate.store.imports.undoing import undo_import
from palate.store.state import get_state
from palate_app.api.routing import Serial, new_router
from palate_app.api.service import CurrentService
from palate_app.api.uploads import FLAG, received
from palate_app.exporting import export
from palate_app.importing.importing import import_source
from palate_app.importing.sources import open_path

router = new_router("Data", "/admin")

_CHUNK = 2**20
_FILE = {"schema": {"type": "string", "format": "binary"}}
_FORM = {"schema": {"type": "object", "properties": {"file": _FILE["schema"]}}}
_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}


@router.post(
    "/import",
    openapi_extra={
        "requestBody": {
            "content": {"application/octet-stream": _FILE, "multipart/form-data": _FORM}
        }
    },
)
async def import_file(
    service: CurrentService, request: Request, options: Annotated[ImportOptions, Query()]
) -> ImportReport:
    """Import the body, or a form's one file. All of it is checked before any is stored."""
    async with received(request) as (path, name, fields):
        given = checked(ImportOptions, options.model_dump(exclude_unset=True) | fields)
        try:
            return await run_in_threadpool(
                import_source, service.db, open_path(path, name, given), given
            )
        except PalateError as error:
            error.args = (_as_parameters(str(error)),)
            error.details = [
                {**each, "message": _as_parameters(each["message"])} for each in error.details
            ]
            raise


def _as_parameters(message: str) -> str:
    """The reader names its options as the command line does."""

    def parameter(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name in ("header", "no_header", "skip_bad", "yes"):
            return f"{name.removeprefix('no_')}={str(name != 'no_header').lower()}{flag[2] or ''}"
        return name + "=" * bool(flag[2])

    return FLAG.sub(parameter, message)


@router.get("/imports")
def list_imports(service: CurrentService) -> Imports:
    return log.list_imports(service.db)


@router.post("/imports/{id}/undo")
def undo(service: CurrentService, id: Serial) -> Undone:
    """Restore what this import changed, and leave later writes alone."""
    return undo_import(service.db, id)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
def export_file(
    service: CurrentService, kind: Kind = "ratings", format: FileFormat = "csv"
) -> StreamingResponse:
    # Written first, so that a slow download does not hold a database snapshot open.
    file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by the response
    export(service.db, kind, format, file)
    headers = {
        "Content-Disposition": f'attachment; filename="{kind}.{format}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_chunks(file), headers=headers, media_type=_MEDIA_TYPES[format])


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        file.seek(0)
        while chunk := await run_in_threadpool(file.read, _CHUNK):
            yield chunk


@router.get("/stats")
def get_stats(service: CurrentService) -> Stats:
    return stats.get_stats(service.db)


@router.get("/settings")
def get_settings(service: CurrentService) -> StoreSettings:
    return stats.store_settings(get_state(service.db))


@router.put("/settings")
def change_settings(service: CurrentService, change: SettingsChange) -> StoreSettings:
    """Set the scale or the liked threshold. A field that is left out stays as it is."""
    return stats.change_settings(service.db, change)
