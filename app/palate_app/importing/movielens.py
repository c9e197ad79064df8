"""The layouts of the MovieLens sets, whose older files have no header."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import compress
from typing import IO

from palate.contract.admin import Kind
from palate_app.importing.table import Block

_SETS: list[dict[Kind, str]] = [
    {"items": "u.item", "users": "u.user", "ratings": "u.data"},
    {"items": "movies.dat", "users": "users.dat", "ratings": "ratings.dat"},
    {"items": "movies.csv", "ratings": "ratings.csv"},
]
_USER_COLUMNS = {
    "u.user": ["user", "age", "gender", "occupation", "zip"],
    "users.dat": ["user", "gender", "age", "occupation", "zip"],
}
_GENRE_FLAGS = [
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery"),
    *("Romance", "Sci-Fi", "Thriller", "War", "Western"),
]


def recognise(names: Collection[str]) -> dict[Kind, str]:
    """The file for each kind, or nothing if these are not a known set."""
    known = next((files for files in _SETS if files["ratings"] in names), {})
    return {kind: name for kind, name in known.items() if name in names}


def is_latin_1(found: Mapping[Kind, str], open_file: Callable[[str], IO[bytes]]) -> bool:
    """True for ML-100K and ML-1M themselves. Other sets borrow their names but use UTF-8."""
    if found == _SETS[1]:
        with open_file("users.dat") as users:
            return users.readline(1_000).count(b"::") == len(_USER_COLUMNS["users.dat"]) - 1
    return found == _SETS[0]


def with_names(file_name: str, block: Block) -> Block:
    """Name the columns of the files that cannot be read by position alone."""
    width = len(block.columns)
    if block.names is None and width == len(_USER_COLUMNS.get(file_name, ())):
        return replace(block, names=_USER_COLUMNS[file_name])
    if block.names is None and file_name == "u.item" and width == 5 + len(_GENRE_FLAGS):
        flags = zip(*block.columns[5:], strict=True)
        genres = ["|".join(compress(_GENRE_FLAGS, (f == "1" for f in row))) for row in flags]
        return replace(
            block, names=["item", "title", "genres"], columns=[*block.columns[:2], genres]
        )
    return block
