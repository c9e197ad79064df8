"""Model versions as immutable folders of `.npy` arrays and a JSON manifest, on any fsspec store.

The database holds the manifest's checksum and the manifest holds each array's.
"""

import hashlib
import io
import os
import re
from collections.abc import Collection, Iterator, Mapping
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


class ArtefactStore:
    def __init__(self, settings: Settings) -> None:
        location = settings.artefacts or str(settings.ensure_home() / "artefacts")
        try:
            self._files, self._root = fsspec.url_to_fs(location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InvalidInput(
                f"PALATE_ARTEFACTS cannot be used: {error}. For S3, install the `s3` extra."
            ) from None

    def write(self, folder: str, artefact: Artefact) -> str:
        """Write the folder whole and durably, and return its checksum."""
        try:
            with self._reporting("written"):
                self._files.makedirs(f"{self._root}/{folder}", exist_ok=True)
                checksums = {}
                for name, array in artefact.arrays.items():
                    np.save(buffer := io.BytesIO(), array, allow_pickle=False)
                    checksums[f"{name}.npy"] = self._put(f"{folder}/{name}.npy", buffer.getvalue())
                manifest = {"format_version": FORMAT_VERSION, **artefact.manifest}
                text = orjson.dumps(
                    {**manifest, "checksums": checksums}, option=orjson.OPT_INDENT_2
                )
                checksum = self._put(f"{folder}/{_MANIFEST}", text)
                self._sync(folder)
                self._sync("")
        except Unavailable:
            with suppress(Unavailable):
                self.delete(folder)
            raise
        return checksum

    def read(self, folder: str, checksum: str) -> Artefact:
        manifest = orjson.loads(self._get(folder, _MANIFEST, checksum))
        if manifest["format_version"] > FORMAT_VERSION:
            raise NewerArtefact
        arrays = {
            name.removesuffix(".npy"): np.load(
                io.BytesIO(self._get(folder, name, expected)), allow_pickle=False
            )
            for name, expected in manifest["checksums"].items()
        }
        if manifest["format_version"] == 1:
            manifest["parts"], arrays = split_into_parts(manifest.pop("scoring"), arrays)
        return Artefact(manifest, arrays)

    def delete(self, folder: str) -> None:
        with self._reporting("cleaned"), suppress(FileNotFoundError):
            self._files.rm(f"{self._root}/{folder}", recursive=True)

    def prune(self, instance: str, kept: Collection[int], below: int) -> None:
        """Delete this database's other folders, sparing new ones that may be half written."""
        with self._reporting("listed"):
            paths = self._files.ls(self._root, detail=False)
        for path in paths:
            match = re.search(rf"/(v(\d+)-{instance})/?$", path)
            if match and int(match[2]) < below and int(match[2]) not in kept:
                self.delete(match[1])

    def _put(self, path: str, content: bytes) -> str:
        self._files.pipe_file(f"{self._root}/{path}", content)
        self._sync(path)
        return hashlib.sha256(content).hexdigest()

    def _get(self, folder: str, name: str, checksum: str) -> bytes:
        with self._reporting("read"):
            try:
                content: bytes = self._files.cat_file(f"{self._root}/{folder}/{name}")
            except FileNotFoundError:
                raise DamagedArtefact(folder, f"{name} is missing") from None
        if hashlib.sha256(content).hexdigest() != checksum:
            raise DamagedArtefact(folder, f"{name} does not match its checksum")
        return content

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
