"""What an import reads: a file, a URL, a query, or the files of a folder or zip."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote, urlsplit

from palate.contract.admin import ImportOptions, Kind
from palate.contract.limits import UNPACKED_BYTES
from palate.errors import InvalidInput, TooLarge
from palate.progress import Progress
from palate_app.importing import movielens
from palate_app.importing.formats import peek, read_file, read_query
from palate_app.importing.table import Block, Knows
from palate_app.scratch import temporary_path


@dataclass(frozen=True)
class Part:
    """One table of a source. It can be read more than once."""

    name: str
    kind: Kind
    options: ImportOptions
    read: Callable[[Knows, Progress], Iterator[Block]]
    digest: Callable[[], object]
    """The same for the same input, whatever its name."""
    may_be_empty: bool = False


@dataclass(frozen=True)
class _File:
    size: int
    open: Callable[[], IO[bytes]]


_Files = dict[PurePosixPath, _File]
_PART = re.compile(r"^part[-_.]?\d|\.parquet$")


def require_source(source: str, query: str | None) -> str:
    """Its scheme, if it is a URL."""
    scheme = urlsplit(source).scheme if "://" in source else ""
    if (scheme not in ("", "http", "https")) != (query is not None):
        raise InvalidInput("A database URL and --query go together: give both or neither.")
    if not (scheme or Path(source).expanduser().exists()):
        raise InvalidInput(f"There is no file or folder {source}.")
    return scheme


@contextmanager
def open_source(
    source: str, options: ImportOptions, query: str | None = None
) -> Iterator[list[Part]]:
    """For the command line only: a request never names a path or URL."""
    scheme = require_source(source, query)
    with ExitStack() as stack:
        if query is not None:
            read, digest = lambda *_: read_query(source, query), lambda: (source, query)
            yield [Part("the query", options.kind or "ratings", options, read, digest, True)]
            return
        path = Path(source).expanduser()
        name = PurePosixPath(urlsplit(source).path).name if scheme else path.name
        if scheme or not (path.is_file() or path.is_dir()):
            with (path := stack.enter_context(temporary_path())).open("wb") as copy:
                _copy_whole(source, bool(scheme), copy)
        yield stack.enter_context(open_path(path, name or "the download", options))


@contextmanager
def open_path(path: Path, name: str, options: ImportOptions) -> Iterator[list[Part]]:
    kind = options.kind or "ratings"
    with ExitStack() as stack:
        if path.is_dir():
            found = (each for each in sorted(path.rglob("*")) if each.is_file())
            files = {PurePosixPath(each.relative_to(path)): _on_disk(each) for each in found}
        else:
            files = _members(stack.enter_context(path.open("rb")), name)
            files = files or {PurePosixPath(name): _on_disk(path)}
        if any("_delta_log" in each.parts for each in files):
            raise InvalidInput(f"{name} is a Delta table, which keeps old rows. Export it first.")
        if len(files) > 1:  # Without the likes of _SUCCESS and __MACOSX.
            files = {at: f for at, f in files.items() if not any(p[0] in "._" for p in at.parts)}
        top = min((len(each.parts) for each in files), default=0)
        named = {each.name: {each: file} for each, file in files.items() if len(each.parts) == top}
        if len(files) > 1 and options.kind != "events" and (sets := movielens.recognise(named)):
            yield _parts_of_set(sets, named, options)
        elif len(files) == 1 or (files and all(_PART.search(each.name) for each in files)):
            yield [_part(next(iter(named)) if len(files) == 1 else name, kind, files, options)]
        else:
            raise InvalidInput(
                f"{name} holds neither a MovieLens set nor the parts of one table. "
                "Import its files one at a time."
            )


def _members(stream: IO[bytes], name: str) -> _Files:
    """Those of a zip that is no workbook."""
    if peek(stream, 4) != b"PK\x03\x04":
        return {}
    try:
        archive = zipfile.ZipFile(stream)
    except zipfile.BadZipFile:
        raise InvalidInput(f"{name} is a damaged zip file.") from None
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in entries):
        raise InvalidInput(f"{name} has a password. Unpack it first.")
    if sum(entry.file_size for entry in entries) > UNPACKED_BYTES:
        raise TooLarge(f"{name} unpacks to more than {UNPACKED_BYTES >> 30} GiB. Split it.")
    if {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        return {}
    return {
        PurePosixPath(e.filename): _File(e.file_size, partial(archive.open, e)) for e in entries
    }


def _parts_of_set(
    found: dict[Kind, str], named: dict[str, _Files], options: ImportOptions
) -> list[Part]:
    if options.encoding is None and movielens.is_latin_1(
        found, lambda each: next(iter(named[each].values())).open()
    ):
        options = options.model_copy(update={"encoding": "latin-1"})
    # Named columns describe the ratings, unless the import is of another kind alone.
    others = ImportOptions(encoding=options.encoding)
    return [
        _part(each, kind, named[each], options if kind == (options.kind or "ratings") else others)
        for kind, each in found.items()
        if options.kind in (None, "ratings", kind)
    ]


def _part(name: str, kind: Kind, files: _Files, options: ImportOptions) -> Part:
    def read(knows: Knows, progress: Progress) -> Iterator[Block]:
        for done, (at, file) in enumerate(files.items()):
            # A folder such as day=2024-01-31 stands for a column.
            shared = dict(unquote(each).split("=", 1) for each in at.parts[:-1] if "=" in each)
            with file.open() as stream:
                for block in read_file(stream, knows, options):
                    progress(
                        (done + (stream.closed or stream.tell() / max(file.size, 1))) / len(files)
                    )
                    if shared and block.names:
                        columns = [
                            *block.columns,
                            *([v] * len(block.lines) for v in shared.values()),
                        ]
                        block = replace(block, names=[*block.names, *shared], columns=columns)
                    yield block if options.columns else movielens.with_names(name, block)

    def digest() -> str:
        found = hashlib.sha256()
        for file in files.values():
            with file.open() as stream:
                while chunk := stream.read(2**20):
                    found.update(chunk)
        return found.hexdigest()

    return Part(name, kind, options, read, digest)


def _on_disk(path: Path) -> _File:
    return _File(path.stat().st_size, lambda: path.open("rb"))


def _copy_whole(source: str, is_url: bool, copy: IO[bytes]) -> None:
    """Downloads and pipes can be read only once, and an import may read twice."""
    if is_url:
        _download(source, copy)
    else:
        with Path(source).open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)


def _download(url: str, copy: IO[bytes]) -> None:
    import httpx

    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
            if not response.is_success:
                raise InvalidInput(f"The download failed: the server said {response.status_code}.")
            for chunk in response.iter_bytes():
                copy.write(chunk)
                if copy.tell() > UNPACKED_BYTES:
                    raise TooLarge(f"The download is larger than {UNPACKED_BYTES >> 30} GiB.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InvalidInput(f"The download failed: {error}") from None
