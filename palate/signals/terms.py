"""The words that describe an item, as numbers."""

import re
import zlib
from collections.abc import Iterable

TAG = 1 << 32
"""Added to the terms that come from genres, which are compared apart from the words."""


def title_words(title: str | None) -> list[str]:
    return re.findall(r"[^\W\d_]+", (title or "")[:200].casefold())


def title_eras(title: str | None) -> list[str]:
    """The last year in a title, with its four-year span and its decade."""
    years = re.findall(r"\b(?:19|20)\d\d\b", title or "")
    return [f"{int(year) // span}×{span}" for year in years[-1:] for span in (1, 4, 10)]


def item_terms(title: str | None, genres: Iterable[str]) -> set[int]:
    words = {zlib.crc32(word.encode()) for word in title_words(title) + title_eras(title)}
    return words | {TAG + zlib.crc32(genre.casefold().encode()) for genre in genres}
