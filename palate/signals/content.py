"""Items that are described alike: cosines of TF-IDF, over words and over genres and attributes."""

from collections.abc import Mapping

import numpy as np

from palate.artefacts.part import with_room
from palate.kernels.best import keep_best
from palate.kernels.bits import Bits, has, rows_if_few, set_rows
from palate.kernels.compile import Floats, Ints, Records, brief_kernel, f32, step, u32
from palate.kernels.lanes import LANES, load, splat, store
from palate.kernels.linear import add_row
from palate.kernels.spread import READINGS, fetch_rows, find_slot, spread
from palate.lists.candidates import strongest
from palate.signals.descriptions import Content, flatten_terms, weigh_terms
from palate.signals.history import NO_ROWS, RECENT
from palate.signals.signal import Profile, Signal, Sources, weights_by_item
from palate.signals.terms import TAG

GENRE_FIT = "genre fit"
"""From 0 to 1. High only if the recent history keeps to a few genres, and the item has them."""
_LOOSE_FIT, _FULL_FIT = 0.15, 0.5
_FIT = 2 * READINGS
_FEW_ITEMS = 2
_DEPTH = 40
_SEARCHED_TERMS = 20
_PROPOSED = 30
_SCANNED = 2_000
_LATELY_DESCRIBED = 500
_ONE_ITEM = np.eye(1, READINGS, dtype=np.float32)

_Search = tuple[Ints, Records, Floats, Ints, int]
_View = tuple[Ints, Records, int, Ints, Floats, float, _Search]
_Read = tuple[Ints, Floats, Ints, _View]
"""The history's terms, what each adds to each feature, their slots, and the view."""


class ContentSignal(Signal):
    FEATURES = (
        *(
            f"{part} {reading}"
            for part in ("words", "genres")
            for reading in ("last", "recent", "long")
        ),
        GENRE_FIT,
    )

    def __init__(self, model: Content, items: int) -> None:
        self._few = min(_SCANNED, items // 4)
        self._model, self._table = model, (model.spans, model.entries)
        self._used = int(model.spans.max(initial=0))
        self._first_tag = int(np.searchsorted(model.vocabulary, TAG))
        self._described = NO_ROWS
        """The latest rows to be given new terms, which the postings do not know."""

    def set_terms(self, terms: Mapping[int, Mapping[int, float]]) -> None:
        flat, changed = flatten_terms([*terms.values()]), []
        spans, entries = weigh_terms(self._model.vocabulary, self._model.rarity, len(terms), *flat)
        all_spans = with_room(self._table[0], max(terms, default=-1) + 1)
        all_entries = with_room(self._table[1], self._used + len(entries))
        if all_entries is not self._table[1]:  # Or a view's spans would pass its entries' end.
            all_spans = all_spans.copy()
        self._table = all_spans, all_entries
        for row, (first, end) in zip(terms, spans.tolist(), strict=True):
            if all_entries[slice(*all_spans[row])].tobytes() != entries[first:end].tobytes():
                span = self._used, self._used + end - first
                all_entries[slice(*span)], self._used = entries[first:end], span[1]
                all_spans[row] = span
                changed.append(row)
        self._described = np.append(self._described, np.array(changed, np.int32))[
            -_LATELY_DESCRIBED:
        ]

    def view(self, user: Profile, at: float) -> _View:
        history = user.history
        # Well into a visit, what came just before says more than any genre.
        need = _FEW_ITEMS / max(history.items, _FEW_ITEMS) if history.is_visiting(at) else 1.0
        return self._view(history.latest, history.readings, need)

    def _view(self, latest: Ints, readings: Floats, need: float) -> _View:
        model = self._model
        search = model.posting_spans, model.postings, model.rarity, self._described, self._few
        return *self._table, self._first_tag, latest, readings, need, search

    def kinds(self, row: int) -> int:
        """How many of the two the item has: words, and tags."""
        spans, entries = self._table
        terms = entries["key"][slice(*spans[row])].tolist() if row < len(spans) else ()
        return len({term >= self._first_tag for term in terms})

    def likeness(self, row: int, pool: Bits, eligible: Bits) -> tuple[Ints, Floats]:
        """The pool and those described most like the item, each with the sum of its two cosines."""
        return _likeness(self._view(np.array([row], np.int32), _ONE_ITEM, 0.0), pool, eligible)

    def overlaps(self, rows: Ints) -> Floats:
        """For each pair, the sum of those two cosines."""
        table = _by_term(*self._table, rows)[2]
        return np.asarray(table.T @ table)


@step
def read(view: _View) -> _Read:
    """What `propose` and `describe` both need."""
    spans, entries, first_tag, latest, readings, _, _ = view
    terms, sums, slots = spread(spans, entries, latest[:_DEPTH], readings)
    values, counts = np.zeros((len(terms), LANES), np.float32), np.zeros(len(terms), np.float32)
    items = 0
    for place, row in enumerate(latest[:RECENT]):
        if readings[place, 1] > 0 and row < len(spans):
            items += 1
            for at in range(spans[row, 0], spans[row, 1]):
                entry = entries[u32(at)]
                own = u32(slots[find_slot(slots, terms, entry.key)])
                values[own, _FIT] += entry.weight
                counts[own] += 1
    for j in range(1, len(terms)):
        is_tag = terms[j] >= first_tag
        for reading in range(READINGS):
            values[j, READINGS * is_tag + reading] = sums[j, reading]
        # A genre's mean weight in the recent items, times the square of the share that have it.
        share = counts[j] / f32(max(items, 1))
        values[j, _FIT] *= f32(is_tag) * share * share / f32(items + 1)
    return terms, values, slots, view


@step
def propose(history: _Read, eligible: Bits) -> Ints:
    """The postings favour known items, so the few that a filter leaves are all compared."""
    terms, values, _, view = history
    posting_spans, postings, rarity, described, few = view[-1]
    left = rows_if_few(eligible, few)
    if len(left):
        return _closest(history, left, 4 * _PROPOSED, eligible)
    telling, weights = _telling(terms, values, rarity)
    rows, sums, _ = spread(posting_spans, postings, telling, weights)
    lately = _closest(history, described, _PROPOSED // 3, eligible)
    return np.concatenate((strongest(rows, sums, _PROPOSED, eligible), lately))


@step
def describe(history: _Read, rows: Ints, out: Floats) -> None:
    products, need = _products(history, rows), history[-1][-2]
    for j in range(len(rows)):
        for feature in range(_FIT):
            out[feature, j] = products[j, feature]
        fit = (products[j, _FIT] - _LOOSE_FIT) / (_FULL_FIT - _LOOSE_FIT)
        out[_FIT, j] = need * min(max(fit, 0), 1)


@step
def credit(view: _View, sources: Sources, rows: Ints, out: Floats) -> None:
    spans, entries, weights = view[0], view[1], weights_by_item(sources, _DEPTH)
    keys, slots, by_term = _by_term(spans, entries, rows)
    sums = np.zeros(len(rows), np.float32)
    for j, source in enumerate(sources[0]):
        if weights[j] and source < len(spans):
            for at in range(spans[source, 0], spans[source, 1]):
                entry = entries[u32(at)]
                place = u32(slots[find_slot(slots, keys, entry.key)])
                add_row(sums, entry.weight, by_term, place)
            for n in range(len(rows)):
                out[n, j], sums[n] = weights[j] * sums[n], 0


@step
def _products(history: _Read, rows: Ints) -> Floats:
    """Rows × features."""
    terms, values, slots, view = history
    spans, entries, products = view[0], view[1], np.empty((len(rows), LANES), np.float32)
    fetch_rows(spans, entries, rows)
    for j, row in enumerate(rows):
        first, end = (spans[row, 0], spans[row, 1]) if row < len(spans) else (0, 0)
        sums = splat(0)
        for at in range(first, end):
            entry = entries[u32(at)]
            place = slots[find_slot(slots, terms, entry.key)]
            sums = sums + splat(entry.weight) * load(values, place * LANES)
        store(products, j * LANES, sums)
    return products


@step
def _cosines(history: _Read, rows: Ints) -> Floats:
    """Of words and of tags, in every reading, added up."""
    products, sums = _products(history, rows), np.zeros(len(rows), np.float32)
    for j in range(len(rows)):
        for feature in range(_FIT):
            sums[j] += products[j, feature]
    return sums


@step
def _closest(history: _Read, rows: Ints, count: int, eligible: Bits) -> Ints:
    best, sums = rows.copy(), _cosines(history, rows)
    for j, row in enumerate(rows):
        sums[j] *= has(eligible, row)
    return best[: keep_best(best, sums, count)]


@step
def _telling(terms: Ints, values: Floats, rarity: Floats) -> tuple[Ints, Floats]:
    """The few terms that are worth a search, and their weights."""
    places, worths = np.empty(len(terms), np.int32), np.zeros(len(terms), np.float32)
    for j in range(1, len(terms)):
        places[j] = j
        for feature in range(_FIT):
            worths[j] += values[j, feature] * rarity[terms[j]]
    found = keep_best(places, worths, _SEARCHED_TERMS)
    weights = np.zeros((found, READINGS), np.float32)
    for n in range(found):
        places[n] = term = terms[places[n]]
        weights[n, 0] = worths[n] / rarity[term]
    return places[:found], weights


@brief_kernel
def _likeness(view: _View, pool: Bits, eligible: Bits) -> tuple[Ints, Floats]:
    item, pool = read(view), pool.copy()
    set_rows(pool, propose(item, eligible), True)
    rows = rows_if_few(pool, 64 * len(pool))
    return rows, _cosines(item, rows)


@brief_kernel
def _by_term(spans: Ints, entries: Records, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The terms that these rows have among them, their slots, and terms × rows."""
    keys, _, slots = spread(spans, entries, rows, np.zeros((len(rows), READINGS), np.float32))
    out = np.zeros((len(keys), len(rows)), np.float32)
    for j, row in enumerate(rows):
        if row < len(spans):
            for entry in entries[spans[row, 0] : spans[row, 1]]:
                out[slots[find_slot(slots, keys, entry.key)], j] = entry.weight
    return keys, slots, out
