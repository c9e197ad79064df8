"""What an import reads: a file, a URL, a query, or the files of a MovieLens folder or zip."""

import shutil
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import urlsplit

from palate.contract.admin import ImportOptions, Kind
from palate.contract.limits import UNPACKED_BYTES
from palate.errors import InvalidInput, TooLarge
from palate.progress import Progress
from palate_app.importing import movielens
from palate_app.importing.block import Block
from palate_app.importing.formats import read_file, read_query, starts_with
from palate_app.scratch import temporary_path


@dataclass(frozen=True)
class Part:
    """One table of a source. It can be read more than once."""

    name: str
    kind: Kind
    options: ImportOptions
    read: Callable[[Progress], Iterator[Block]]


@dataclass(frozen=True)
class _File:
    size: int
    open: Callable[[], IO[bytes]]


@contextmanager
def open_source(
    source: str, options: ImportOptions, query: str | None = None
) -> Iterator[list[Part]]:
    """For the command line only: a request never names a path or URL."""
    scheme = urlsplit(source).scheme if "://" in source else ""
    is_database = scheme not in ("", "http", "https")
    if is_database != (query is not None):
        raise InvalidInput("A database URL and --query go together: give both or neither.")
    with ExitStack() as stack:
        if query is not None:
            kind = options.kind or "ratings"
            yield [Part("the query", kind, options, lambda _: read_query(source, query))]
            return
        path = Path(source).expanduser()
        name = PurePosixPath(urlsplit(source).path).name if scheme else path.name
        if scheme or (path.exists() and not (path.is_file() or path.is_dir())):
            with (path := stack.enter_context(temporary_path())).open("wb") as copy:
                _copy_whole(source, bool(scheme), copy)
        if not path.exists():
            raise InvalidInput(f"There is no file or folder {source}.")
        yield stack.enter_context(open_path(path, name or "the download", options))


@contextmanager
def open_path(path: Path, name: str, options: ImportOptions) -> Iterator[list[Part]]:
    if path.is_dir():
        files = {each.name: _on_disk(each) for each in path.iterdir() if each.is_file()}
        yield _parts_of_set(name, files, options)
        return
    with path.open("rb") as stream:
        if not starts_with(stream, b"PK\x03\x04"):
            yield [_part(name, options.kind or "ratings", _on_disk(path), options)]
            return
        try:
            archive = zipfile.ZipFile(stream)
        except zipfile.BadZipFile:
            raise InvalidInput(f"{name} is a damaged zip file.") from None
        if any(entry.flag_bits & 1 for entry in archive.infolist()):
            raise InvalidInput(f"{name} has a password. Unpack it first.")
        members = [
            (
                PurePosixPath(entry.filename).name,
                _File(entry.file_size, partial(archive.open, entry)),
            )
            for entry in archive.infolist()
            if not entry.is_dir() and not entry.filename.startswith("__MACOSX/")
        ]
        files = dict(members)
        if "[Content_Types].xml" in files or "content.xml" in files:
            raise InvalidInput(f"{name} is a spreadsheet or document. Save it as CSV.")
        if len(files) < len(members):
            raise InvalidInput(f"{name} holds several files of one name. Unpack it first.")
        if len(members) == 1:
            yield [_part(members[0][0], options.kind or "ratings", members[0][1], options)]
        else:
            yield _parts_of_set(name, files, options)


def _parts_of_set(name: str, files: dict[str, _File], options: ImportOptions) -> list[Part]:
    found = movielens.recognise(files)
    if not found or options.kind == "events":
        raise InvalidInput(
            f"{name} is not a MovieLens set: it has no u.data, ratings.dat or ratings.csv. "
            "Import its files one at a time."
        )
    if options.encoding is None and movielens.is_latin_1(found, lambda each: files[each].open()):
        options = options.model_copy(update={"encoding": "latin-1"})
    # Named columns describe the ratings, unless the import is of another kind alone.
    others = options.model_copy(update={"columns": None, "header": None})
    return [
        _part(each, kind, files[each], options if kind == (options.kind or "ratings") else others)
        for kind, each in found.items()
        if options.kind in (None, "ratings", kind)
    ]


def _part(name: str, kind: Kind, file: _File, options: ImportOptions) -> Part:
    def read(progress: Progress) -> Iterator[Block]:
        with file.open() as stream:
            for block in read_file(stream, kind, options):
                progress(1 if stream.closed else stream.tell() / max(file.size, 1))
                yield block if options.columns else movielens.with_names(name, block)

    return Part(name, kind, options, read)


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
