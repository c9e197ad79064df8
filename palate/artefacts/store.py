"""Model versions as immutable folders of `.npy` arrays and a JSON manifest, on any fsspec store.

The database holds the manifest's checksum and the manifest holds each array's.
"""

import hashlib
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import fsspec
import numpy as np
import orjson
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray

from palate.artefacts.format_1 import split_into_parts
from palate.errors import Conflict, InvalidInput, PalateError, Unavailable
from palate.settings import Settings

FORMAT_VERSION = 2
_MANIFEST = "manifest.json"


class DamagedArtefact(Conflict):
    def __init__(self, folder: str, problem: str) -> None:
        super().__init__(
            f"The artefact {folder} is damaged: {problem}. "
            "Restore it from a backup, activate another version, or train again."
        )


class NewerArtefact(Conflict):
    def __init__(self) -> None:
        super().__init__("The artefact is from a newer Palate. Upgrade Palate.")


@dataclass(frozen=True)
class Artefact:
    manifest: Mapping[str, Any]
    arrays: Mapping[str, NDArray[Any]]


def folder_name(version: int, instance: str) -> str:
    """The database's own mark keeps two databases that share a store out of each other's way."""
    return f"v{version}-{instance}"


def checked_files(
    folder: str, checksum: str, get: Callable[[str], bytes]
) -> Iterator[tuple[str, bytes]]:
    """A version's files one at a time, the manifest first."""

    def checked(name: str, expected: str) -> tuple[str, bytes]:
        if not re.fullmatch(r"\w[\w.]*", name) or _checksum(content := get(name)) != expected:
            raise DamagedArtefact(folder, f"{name} does not match its checksum")
        return name, content

    yield (manifest := checked(_MANIFEST, checksum))
    for name, expected in orjson.loads(manifest[1])["checksums"].items():
        yield checked(name, expected)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class ArtefactStore:
    def __init__(self, settings: Settings) -> None:
        location = settings.artefacts or str(settings.existing_home() / "artefacts")
        try:
            self._files, self._root = fsspec.url_to_fs(location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InvalidInput(
                f"PALATE_ARTEFACTS cannot be used: {error}. For S3, install the `s3` extra."
            ) from None
        # S3 needs no folders, and making one there tries to create the bucket.
        self._needs_folders = "s3" not in self._files.protocol

    def write(self, folder: str, artefact: Artefact) -> str:
        """Write the folder whole and durably, and return its checksum."""
        checksums: dict[str, str] = {}

        def files() -> Iterator[tuple[str, bytes]]:
            for name, array in artefact.arrays.items():
                np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                checksums[f"{name}.npy"] = _checksum(content := buffer.getvalue())
                yield f"{name}.npy", content
            manifest = {
                "format_version": FORMAT_VERSION,
                **artefact.manifest,
                "checksums": checksums,
            }
            checksums[_MANIFEST] = _checksum(
                text := orjson.dumps(manifest, option=orjson.OPT_INDENT_2)
            )
            yield _MANIFEST, text

        self.write_files(folder, files())
        return checksums[_MANIFEST]

    def write_files(self, folder: str, files: Iterable[tuple[str, bytes]]) -> None:
        try:
            if self._needs_folders:
                with self._reporting("written"):
                    self._files.makedirs(f"{self._root}/{folder}", exist_ok=True)
            for name, content in files:
                with self._reporting("written"):
                    self._files.pipe_file(f"{self._root}/{folder}/{name}", content)
                    self._sync(f"{folder}/{name}")
            with self._reporting("written"):
                self._sync(folder)
                self._sync("")
        except BaseException:
            with suppress(Unavailable):
                self.delete(folder)
            raise

    def read(self, folder: str, checksum: str) -> Artefact:
        files = self.read_files(folder, checksum)
        manifest = orjson.loads(next(files)[1])
        if manifest["format_version"] > FORMAT_VERSION:
            raise NewerArtefact
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(content), allow_pickle=False)
            for name, content in files
        }
        if manifest["format_version"] == 1:
            manifest["parts"], arrays = split_into_parts(manifest.pop("scoring"), arrays)
        return Artefact(manifest, arrays)

    def read_files(self, folder: str, checksum: str) -> Iterator[tuple[str, bytes]]:
        def get(name: str) -> bytes:
            with self._reporting("read"):
                try:
                    return bytes(self._files.cat_file(f"{self._root}/{folder}/{name}"))
                except FileNotFoundError:
                    raise DamagedArtefact(folder, f"{name} is missing") from None

        return checked_files(folder, checksum, get)

    def delete(self, folder: str) -> None:
        with self._reporting("cleaned"), suppress(FileNotFoundError):
            self._files.rm(f"{self._root}/{folder}", recursive=True)

    def prune(self, instance: str, kept: Collection[int], below: int) -> None:
        """Delete this database's other folders, sparing new ones that may be half written."""
        paths = []
        with self._reporting("listed"), suppress(FileNotFoundError):
            paths = self._files.ls(self._root, detail=False)
        for path in paths:
            match = re.search(rf"/(v(\d+)-{instance})/?$", path)
            if match and int(match[2]) < below and int(match[2]) not in kept:
                self.delete(match[1])

    def _sync(self, path: str) -> None:
        if isinstance(self._files, LocalFileSystem) and os.name == "posix":
            descriptor = os.open(f"{self._root}/{path}", os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except PalateError:
            raise
        except Exception as error:  # Each fsspec backend has exceptions of its own.
            raise Unavailable(f"The artefact store could not be {verb}: {error}") from error
