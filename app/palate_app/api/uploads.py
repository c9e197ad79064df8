"""Receive a file to import."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile

from palate.contract.admin import ImportOptions
from palate.errors import InvalidInput
from palate_app.scratch import temporary_path

_OPTIONS = "|".join(["no-header", *(name.replace("_", "-") for name in ImportOptions.model_fields)])
FLAG = re.compile(rf"--({_OPTIONS})\b( (?!if |goes |and ))?")
"""An option in one of the reader's messages, and the space before its value."""


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[tuple[Path, str, dict[str, Any]]]:
    """The body or a form's one file, its name, and the form's other fields."""
    with temporary_path() as path:
        name, fields = "", {}
        with path.open("wb") as copy:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                async with request.form(max_files=1, max_fields=32) as form:
                    upload = next(
                        (part for part in form.values() if isinstance(part, UploadFile)), None
                    )
                    if upload is None:
                        raise InvalidInput("The form holds no file.")
                    while chunk := await upload.read(2**20):
                        copy.write(chunk)
                    fields = {key: part for key, part in form.items() if part is not upload}
                name = (upload.filename or "").replace("/", " ").strip(". ")[:200]
            else:
                async for chunk in request.stream():
                    copy.write(chunk)
        yield path, name if name and name.isprintable() else "upload", fields
