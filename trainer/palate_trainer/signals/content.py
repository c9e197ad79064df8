"""Weigh the items' terms by their rarity, and index them."""

from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Ints, Longs, Records
from palate.kernels.spread import ENTRY
from palate.signals.descriptions import Content, flatten_terms, spans_of, weigh_terms
from palate_trainer.data.dataset import Dataset

_POSTINGS = 60
_POPULARITY = 0.15


class Terms(NamedTuple):
    """The part of `Content` that owes nothing to the log, with items in the dataset's order."""

    vocabulary: Longs
    rarity: Floats
    spans: Ints
    entries: Records


def read_terms(data: Dataset) -> Terms:
    flat = flatten_terms(list(map(data.terms_of, range(data.items))))
    vocabulary, index, counts = np.unique(flat[1], return_inverse=True, return_counts=True)
    # A lone weak term, such as a URL, likens its item to no other.
    is_kept = np.bincount(index, flat[2], len(vocabulary)) >= 1
    vocabulary, counts = vocabulary[is_kept], counts[is_kept]
    rarity = np.log1p(data.items / np.append(counts, 1)).astype(np.float32)
    return Terms(vocabulary, rarity, *weigh_terms(vocabulary, rarity, data.items, *flat))


def fit_content(data: Dataset, terms: Terms, row_of_column: Ints) -> Content:
    columns = np.repeat(np.arange(data.items), terms.spans[:, 1] - terms.spans[:, 0])
    keys, weights = terms.entries["key"], terms.entries["weight"]
    order = np.lexsort((-weights * (data.pickers[columns] + 1.0) ** _POPULARITY, keys))
    order = order[np.arange(len(order)) - np.searchsorted(keys[order], keys[order]) < _POSTINGS]
    postings = np.empty(len(order), ENTRY)
    postings["key"], postings["weight"] = row_of_column[columns[order]], weights[order]
    starts = np.searchsorted(keys[order], np.arange(len(terms.vocabulary) + 1))
    spans = terms.spans[np.argsort(row_of_column)]
    return Content(terms.vocabulary, terms.rarity, spans, terms.entries, spans_of(starts), postings)
