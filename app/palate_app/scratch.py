"""Temporary files. None is opened by name while it is open already, which Windows forbids."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def scratch_folder(scratch: Path, name: str) -> Path:
    """In a server's own folder, which a cleaner may remove at any time. It is then made again, and
    since its name is known by now, it must prove to be ours."""
    scratch.mkdir(mode=0o700, exist_ok=True)
    if hasattr(os, "geteuid") and scratch.lstat().st_uid != os.geteuid():
        raise PermissionError(f"{scratch} belongs to another user")
    (scratch / name).mkdir(exist_ok=True)
    return scratch / name


@contextmanager
def temporary_path(parent: Path | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="palate-", dir=parent) as folder:
        (path := Path(folder) / "draft").touch(0o600)
        yield path


@contextmanager
def first_to_write(path: Path) -> Iterator[IO[bytes]]:
    """A link appears whole or not at all, so processes that race agree on one file."""
    with temporary_path(path.parent) as draft:
        with draft.open("wb") as file:
            yield file
        with suppress(FileExistsError):
            os.link(draft, path)
