import re
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Annotated

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import ValidationError
from starlette.datastructures import UploadFile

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
from palate.errors import InvalidInput, PalateError, invalid_fields
from palate.store import stats
from palate.store.imports import log
from palate.store.imports.undoing import undo_import
from palate.store.state import get_state
from palate_app.api.routing import Serial, new_router
from palate_app.api.service import CurrentService, Service
from palate_app.exporting import export
from palate_app.importing.importing import import_source
from palate_app.importing.sources import open_path
from palate_app.scratch import temporary_path

router = new_router("Data", "/admin")

_OPTIONS = "|".join(["no-header", *(name.replace("_", "-") for name in ImportOptions.model_fields)])
_FLAG = re.compile(rf"--({_OPTIONS})\b( (?!if |goes |and ))?")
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
    with temporary_path() as path:
        name = "upload"
        with path.open("wb") as copy:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                name, options = await _receive_form(request, options, copy)
            else:
                async for chunk in request.stream():
                    copy.write(chunk)
        return await run_in_threadpool(_import, service, path, name, options)


async def _receive_form(
    request: Request, options: ImportOptions, copy: IO[bytes]
) -> tuple[str, ImportOptions]:
    async with request.form(max_files=1, max_fields=32) as form:
        upload = next((part for part in form.values() if isinstance(part, UploadFile)), None)
        if upload is None:
            raise InvalidInput("The form holds no file.")
        while chunk := await upload.read(_CHUNK):
            copy.write(chunk)
        fields = {name: part for name, part in form.items() if part is not upload}
    try:
        options = ImportOptions.model_validate(options.model_dump(exclude_unset=True) | fields)
    except ValidationError as error:
        raise invalid_fields(error.errors()) from None
    name = upload.filename or ""
    name = name.replace("/", " ").strip(". ")
    return name[:200] if name and name.isprintable() else "upload", options


def _import(service: Service, path: Path, name: str, options: ImportOptions) -> ImportReport:
    try:
        return import_source(service.db, open_path(path, name, options), options)
    except PalateError as error:
        details = [
            {
                key: _as_parameters(value) if key == "message" else value
                for key, value in each.items()
            }
            for each in error.details
        ]
        error.args, error.details = (_as_parameters(str(error)),), details
        raise


def _as_parameters(message: str) -> str:
    """The reader names its options as the command line does."""

    def parameter(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        if name in ("header", "no_header", "skip_bad", "yes"):
            return f"{name.removeprefix('no_')}={str(name != 'no_header').lower()}{flag[2] or ''}"
        return name + "=" * bool(flag[2])

    return _FLAG.sub(parameter, message)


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
