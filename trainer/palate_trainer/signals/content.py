"""Weigh the items' terms by their rarity, and index them."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from palate.kernels.compile import Floats, Ints, Longs, Records
from palate.kernels.spread import ENTRY
from palate.signals.content import Content, spans_of, weigh_terms
from palate.signals.terms import item_terms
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
    items = list(map(item_terms, data.titles, data.genres))
    vocabulary, counts = np.unique(np.fromiter(chain(*items), np.int64), return_counts=True)
    rarity = np.log1p(data.items / np.append(counts, 1)).astype(np.float32)
    return Terms(vocabulary, rarity, *weigh_terms(vocabulary, rarity, items))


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
