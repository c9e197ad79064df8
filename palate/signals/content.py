"""Items that are described alike: cosines of TF-IDF, over words and over genres and attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from palate.artefacts.part import Part, with_room
from palate.kernels.best import offer
from palate.kernels.bits import Bits, rows_if_few
from palate.kernels.compile import Floats, Ints, Longs, Records, brief_kernel, f32, u32
from palate.kernels.linear import add_row
from palate.kernels.spread import ENTRY, READINGS, Sums, find_slot, spread, spread_rows
from palate.lists.candidates import strongest
from palate.signals.history import NO_ROWS, RECENT
from palate.signals.signal import Profile, Signal, weights_by_item
from palate.signals.terms import TAG

GENRE_FIT = "genre fit"
"""From 0 to 1. High only if the recent history keeps to a few genres, and the item has them."""
_LOOSE_FIT, _FULL_FIT = 0.15, 0.5
_FEW_ITEMS = 2
_DEPTH = 40
_SEARCHED_TERMS = 20
_PROPOSED = 30
_WEAK_TERMS = 24
_SCANNED = 2_000
_LATELY_DESCRIBED = 500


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


_View = tuple[Sums, Floats, float]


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
        latest, readings = user.history.latest[:_DEPTH], user.history.readings
        sums = spread(*self._table, latest, readings)
        loyalty = _loyalty(sums.keys, sums.slots, *self._table, self._first_tag, latest, readings)
        # Well into a visit, what came just before says more than any genre.
        items = max(user.history.items, _FEW_ITEMS)
        return sums, loyalty, _FEW_ITEMS / items if user.history.is_visiting(at) else 1.0

    def view_of_item(self, row: int) -> _View:
        """As for a user who has touched just this item."""
        sums = spread(*self._table, np.array([row], np.int32), np.eye(1, READINGS, dtype="f4"))
        return sums, np.zeros(len(sums.keys), np.float32), 0.0

    def propose(self, view: _View, eligible: Bits) -> Ints:
        """The postings favour known items, so the few that a filter leaves are all compared."""
        model, few = self._model, rows_if_few(eligible, self._few)
        if len(few):
            return self._closest(view, few, 4 * _PROPOSED, eligible)
        found = spread(model.posting_spans, model.postings, *_telling(*view[0][:2], model.rarity))
        rows = strongest(found.keys, found.values, _PROPOSED, eligible)
        if len(self._described):
            rows = np.append(rows, self._closest(view, self._described, _PROPOSED // 3, eligible))
        return rows

    def _closest(self, view: _View, rows: Ints, count: int, eligible: Bits) -> Ints:
        self.describe(view, rows, cosines := np.empty((len(self.FEATURES), len(rows)), np.float32))
        return strongest(rows, np.ascontiguousarray(cosines[:-1].T), count, eligible)

    def likeness(self, view: _View, rows: Ints) -> tuple[Floats, Floats]:
        """To the item of `view_of_item`: the cosine of their words, and that of their tags."""
        self.describe(view, rows, cosines := np.empty((len(self.FEATURES), len(rows)), np.float32))
        return cosines[0], cosines[READINGS]

    def overlaps(self, rows: Ints) -> Floats:
        """For each pair, the sum of those two cosines."""
        table = _by_term(*self._table, rows)[2]
        return np.asarray(table.T @ table)

    def describe(self, view: _View, rows: Ints, out: Floats) -> None:
        _cosines(*view[0], *view[1:], *self._table, self._first_tag, rows, out)

    def credit(self, user: Profile, sources: Ints, shares: Floats, rows: Ints) -> Floats:
        weights = weights_by_item(user.history, sources, _DEPTH)
        return _overlaps(*self._table, sources, weights, rows)


@brief_kernel
def _telling(terms: Ints, values: Floats, rarity: Floats) -> tuple[Ints, Floats]:
    """The few terms that are worth a search."""
    best, worths = np.empty(_SEARCHED_TERMS, np.int32), np.empty(_SEARCHED_TERMS)
    found, worst = 0, -np.inf
    for j in range(1, len(terms)):
        worth = (values[j, 0] + values[j, 1] + values[j, 2]) * rarity[terms[j]]
        if worth > worst:
            found, worst = offer(best, worths, found, j, worth)
    chosen, weights = np.empty(found, np.int32), np.empty((found, READINGS), np.float32)
    for n in range(found):
        chosen[n] = terms[best[n]]
        for reading in range(READINGS):
            weights[n, reading] = values[best[n], reading]
    return chosen, weights


@brief_kernel
def _loyalty(
    terms: Ints,
    slots: Ints,
    spans: Ints,
    entries: Records,
    first_tag: int,
    latest: Ints,
    readings: Floats,
) -> Floats:
    """Each genre's mean weight in the recent items, times the square of the share that have it."""
    weights, counts, items = np.zeros(len(terms), np.float32), np.zeros(len(terms), np.float32), 0
    for place, row in enumerate(latest[:RECENT]):
        if readings[place, 1] > 0 and row < len(spans):
            items += 1
            for entry in entries[spans[row, 0] : spans[row, 1]]:
                at = slots[find_slot(slots, terms, entry.key)]
                if at and entry.key >= first_tag:
                    weights[at] += entry.weight
                    counts[at] += 1
    weights *= (counts / max(items, 1)) ** 2 / (items + 1)
    return weights


@brief_kernel
def _cosines(
    terms: Ints,
    values: Floats,
    slots: Ints,
    loyalty: Floats,
    need: float,
    spans: Ints,
    entries: Records,
    first_tag: int,
    rows: Ints,
    out: Floats,
) -> None:
    for j, row in enumerate(rows):
        first, end = (spans[row, 0], spans[row, 1]) if row < len(spans) else (0, 0)
        last = recent = long = tag_last = tag_recent = tag_long = fit = f32(0)
        for at in range(first, end):
            key, weight = entries[u32(at)].key, entries[u32(at)].weight
            place, as_tag = u32(slots[find_slot(slots, terms, key)]), weight * f32(key >= first_tag)
            as_word, own = weight - as_tag, values[place]
            last, tag_last = last + as_word * own[0], tag_last + as_tag * own[0]
            recent, tag_recent = recent + as_word * own[1], tag_recent + as_tag * own[1]
            long, tag_long = long + as_word * own[2], tag_long + as_tag * own[2]
            fit += weight * loyalty[place]
        out[0, j], out[1, j], out[2, j] = last, recent, long
        out[3, j], out[4, j], out[5, j] = tag_last, tag_recent, tag_long
        out[6, j] = need * min(max((fit - _LOOSE_FIT) / (_FULL_FIT - _LOOSE_FIT), 0), 1)


@brief_kernel
def _overlaps(spans: Ints, entries: Records, sources: Ints, weights: Floats, rows: Ints) -> Floats:
    """Rows × sources."""
    keys, slots, by_term = _by_term(spans, entries, rows)
    out = np.zeros((len(sources), len(rows)), np.float32)
    for j, source in enumerate(sources):
        if weights[j] and source < len(spans):
            for entry in entries[spans[source, 0] : spans[source, 1]]:
                place = u32(slots[find_slot(slots, keys, entry.key)])
                add_row(out[j], weights[j] * entry.weight, by_term, place)
    return out.T.copy()


@brief_kernel
def _by_term(spans: Ints, entries: Records, rows: Ints) -> tuple[Ints, Ints, Floats]:
    """The terms that these rows have among them, their slots, and terms × rows."""
    keys, _, slots = spread_rows(spans, entries, rows, np.zeros((len(rows), READINGS), np.float32))
    out = np.zeros((len(keys), len(rows)), np.float32)
    for j, row in enumerate(rows):
        if row < len(spans):
            for entry in entries[spans[row, 0] : spans[row, 1]]:
                out[slots[find_slot(slots, keys, entry.key)], j] = entry.weight
    return keys, slots, out
