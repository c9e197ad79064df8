"""The words that describe an item, as numbers."""

import re
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

TAG = 1 << 32
"""Added to the terms that come from genres and attributes, which are compared apart from words."""
_DESCRIPTION_WEIGHT, _ATTRIBUTE_WEIGHT = 0.5, 0.8
_WORD = re.compile(r"[^\W\d_]+")


def title_words(title: str | None) -> list[str]:
    return _WORD.findall((title or "")[:200].casefold())


def title_eras(title: str | None) -> list[str]:
    """The last year in a title, with its four-year span and its decade."""
    years = re.findall(r"\b(?:19|20)\d\d\b", title or "")
    return [f"{int(year) // span}×{span}" for year in years[-1:] for span in (1, 4, 10)]


def item_terms(
    title: str | None,
    genres: Iterable[str],
    description: str | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> dict[int, float]:
    """With their weights. Numbers and flags, such as stock, say nothing of what an item is."""
    labels = [
        f"{name}\0{each}"
        for name, value in (attributes or {}).items()
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, str)
    ]
    return {
        group + zlib.crc32(text.casefold().encode()): weight
        for group, weight, texts in (
            (0, _DESCRIPTION_WEIGHT, _WORD.findall((description or "")[:2_000])),
            (0, 1.0, title_words(title) + title_eras(title)),
            (TAG, _ATTRIBUTE_WEIGHT, labels),
            (TAG, 1.0, genres),
        )
        for text in texts
    }
