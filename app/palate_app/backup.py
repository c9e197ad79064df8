"""A backup is a zip of the store as an SQLite file, each version's files, and a list of contents.

Being a store, the copy is brought up to date by the usual migrations when it is restored.
"""

import secrets
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from palate import __version__
from palate.artefacts.store import ArtefactStore, DamagedArtefact, checked_files, folder_name
from palate.errors import Conflict, InvalidInput, PalateError
from palate.progress import Progress
from palate.store import Database
from palate.store.copying import holds_data, open_copy, put_back, take_copy
from palate.store.versions import list_versions

_CONTENTS, _STORE = "contents.json", "palate.db"
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, ValidationError


class Contents(BaseModel):
    palate: str
    rows: dict[str, int]
    versions_without_files: dict[int, str]


class Backup(NamedTuple):
    contents: Contents
    copy: Database
    archive: zipfile.ZipFile


def write_backup(
    db: Database, artefacts: ArtefactStore, path: Path, progress: Progress
) -> Contents:
    """It needs the folder around `path` to itself."""
    path.touch(0o600)
    copied = Path(tempfile.mkdtemp(dir=path.parent)) / _STORE
    with open_copy(copied) as copy:
        counts = take_copy(db, copy, progress.part(0, 0.7, "Copying the data"))
        versions = list_versions(copy).models
    rows = {name.removeprefix("palate_"): count for name, count in counts.items()}
    contents = Contents(palate=__version__, rows=rows, versions_without_files={})
    with zipfile.ZipFile(path, "w") as archive:
        progress.part(0.7, 0.8, "Copying the versions")
        for version in reversed(versions):  # The oldest may be pruned soonest.
            try:
                for name, content in artefacts.read_files(version.folder, version.checksum):
                    archive.writestr(f"{version.folder}/{name}", content)
            except DamagedArtefact as error:  # The data matters more, and can train another.
                contents.versions_without_files[version.version] = str(error)
        progress.part(0.8, 1, "Packing and checking")
        archive.write(copied, _STORE, zipfile.ZIP_DEFLATED, compresslevel=1)
        archive.writestr(_CONTENTS, contents.model_dump_json(indent=2))
    with _checked(path):
        return contents


@contextmanager
def _checked(path: Path) -> Iterator[tuple[zipfile.ZipFile, Contents]]:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
            archive.getinfo(_STORE)
            contents = Contents.model_validate_json(archive.read(_CONTENTS))
        except (*_DAMAGE, RuntimeError, OSError, UnicodeDecodeError):
            raise InvalidInput(
                f"{path.name} is damaged, or was not made by `palate backup`. Nothing was changed."
            ) from None
        yield archive, contents


@contextmanager
def open_backup(path: Path) -> Iterator[Backup]:
    with _checked(path) as (archive, contents), tempfile.TemporaryDirectory() as folder:
        with archive.open(_STORE) as packed, (Path(folder) / _STORE).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        with open_copy(Path(folder) / _STORE) as copy:
            yield Backup(contents, copy, archive)


def restore_backup(
    backup: Backup, db: Database, artefacts: ArtefactStore, replace: bool, progress: Progress
) -> Contents:
    """The versions go to new folders, which one commit then names along with all the data."""
    with db.read() as connection:
        _require_room(holds_data(connection), replace)
    instance = unused = secrets.token_hex(4)
    try:
        progress.part(0, 0.1, "Restoring the versions")
        for version in list_versions(backup.copy).models:
            if version.version not in backup.contents.versions_without_files:
                files = _files(backup.archive, version.folder, version.checksum)
                artefacts.write_files(folder_name(version.version, instance), files)
        with db.write() as write:
            _require_room(holds_data(write.connection), replace)
            put_back(backup.copy, write, instance, progress.part(0.1, 1, "Restoring the data"))
            unused = ""  # A commit that fails to answer may yet have happened.
        unused = write.instance
    finally:
        with suppress(PalateError):
            artefacts.prune(unused, kept=(), below=2**31)
    db.engines.erase_deleted()
    return backup.contents


def _files(archive: zipfile.ZipFile, folder: str, checksum: str) -> Iterator[tuple[str, bytes]]:
    def get(name: str) -> bytes:
        try:
            return archive.read(f"{folder}/{name}")
        except KeyError:
            raise InvalidInput(f"The backup lacks {folder}/{name}. Nothing was changed.") from None

    return checked_files(folder, checksum, get)


def _require_room(has_data: bool, replace: bool) -> None:
    if has_data and not replace:
        raise Conflict(
            "This store already holds data, so nothing was changed. To give that up for the "
            "backup, pass --replace."
        )
