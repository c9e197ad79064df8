"""Each item's terms, weighted by TF-IDF, and the items that each term leads to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from palate.artefacts.part import Part
from palate.kernels.compile import Floats, Ints, Longs, Records
from palate.kernels.spread import ENTRY
from palate.signals.terms import TAG

_WEAK_TERMS = 24


@dataclass(frozen=True)
class Content(Part):
    PER_ITEM = ("spans", "entries")

    vocabulary: Longs
    """Sorted. A term is known by its place here."""
    rarity: Floats
    """Of each term, then of any other."""
    spans: Ints
    entries: Records
    """Each item's terms."""
    posting_spans: Ints
    postings: Records
    """For each term, the items that it matters most to."""

    @classmethod
    def blank(cls) -> Self:
        table = np.zeros((0, 2), np.int32), np.zeros(0, ENTRY)
        return cls(np.zeros(0, np.int64), np.ones(1, np.float32), *table, *table)


def flatten_terms(items: Sequence[Mapping[int, float]]) -> tuple[Longs, Longs, Floats]:
    """The owner, term and weight of each."""
    owners = np.repeat(np.arange(len(items)), list(map(len, items)))
    terms = np.fromiter(chain.from_iterable(items), np.int64, len(owners))
    weights = np.fromiter(chain.from_iterable(e.values() for e in items), np.float32, len(owners))
    return owners, terms, weights


def weigh_terms(
    vocabulary: Longs, rarity: Floats, items: int, owners: Longs, terms: Longs, weights: Floats
) -> tuple[Ints, Records]:
    """Spans and entries, in which an item's words, and its tags, each have length 1.

    Of the weak terms, those from its description and attributes, it keeps the rarest known ones.
    """
    places = np.searchsorted(vocabulary, terms)
    is_known, is_kept = np.append(vocabulary, -1)[places] == terms, weights == 1
    weights = weights * rarity[np.where(is_known, places, -1)]
    vectors, weak = 2 * owners + (terms >= TAG), np.flatnonzero(is_known & ~is_kept)
    weak = weak[np.lexsort((terms[weak], -weights[weak], vectors[weak]))]
    is_kept[weak] = np.arange(len(weak)) - vectors[weak].searchsorted(vectors[weak]) < _WEAK_TERMS
    kept = np.flatnonzero(is_kept)[np.argsort((owners << 33 | terms)[is_kept])]
    owners, places, is_known = owners[kept], places[kept], is_known[kept]
    weights, vectors = weights[kept], vectors[kept]
    weights /= np.sqrt(np.bincount(vectors, weights**2))[vectors]
    entries = np.empty(np.count_nonzero(is_known), ENTRY)
    entries["key"], entries["weight"] = places[is_known], weights[is_known]
    starts = np.searchsorted(owners[is_known], np.arange(items + 1))
    return spans_of(starts), entries


def spans_of(starts: Longs) -> Ints:
    return np.stack([starts[:-1], starts[1:]], axis=1).astype(np.int32)
