"""The last stage of a list: boosts, then novelty and diversity, then slots and caps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from palate.kernels.bits import Bits, has, narrowed, set_rows
from palate.kernels.compile import Doubles, Floats, Ints, Longs, brief_kernel
from palate.lists.candidates import Candidates, Headed, Ranking, best_first, scan
from palate.lists.query import Rules
from palate.lists.shelves import Shelves
from palate.signals.scorer import Scorer

_REORDERED = 100
_PLACE_DAMPING = 3
_NOVELTY_POWER, _DIVERSITY_POWER = 2.0, 6.0
_NEARNESS_POWER = 3
_Entry = TypeVar("_Entry")


def apply_rules(
    scorer: Scorer,
    shelves: Shelves,
    rules: Rules,
    rank: Callable[[Bits], Ranking],
    eligible: Bits,
    count: int,
) -> Candidates:
    caps = _Caps(shelves, rules.caps)

    def walk(among: Bits) -> Iterator[tuple[int, float]]:
        ranking = rank(among)
        for factor, condition in rules.boosts:
            ranking = _boosted(ranking, factor, shelves.matching(condition))
        if rules.novelty or rules.diversity:
            ranking = Headed(_reordered(scorer, rules, ranking(among, _REORDERED)), ranking)
        return caps.walk(ranking, among, count)

    places = usual = walk(eligible)
    if rules.explore:
        places = _with_slots(usual, walk(narrowed(eligible, shelves.new, True)), rules.explore)
    listed = dict(islice(places, count))
    return Candidates(np.array(list(listed), np.int32), np.array(list(listed.values()), float))


def _with_slots(usual: Iterator[_Entry], new: Iterator[_Entry], share: float) -> Iterator[_Entry]:
    """That share of the places, evenly spread, go to the new while they last."""
    slot = 0
    while True:
        explores = int((slot + 1) * share + 0.5) > int(slot * share + 0.5)
        if not (found := (explores and next(new, None)) or next(usual, None)):
            return
        yield found
        slot += 1


def _boosted(ranking: Ranking, factor: float, matching: Bits) -> Ranking:
    def boosted(among: Bits, count: int) -> Candidates:
        if not among.any():
            return Candidates(np.empty(0, np.int32), np.empty(0))
        (rows, scores), (others, theirs) = (
            ranking(narrowed(among, matching, inside), count) for inside in (True, False)
        )
        scores = scores * factor ** np.sign(scores)  # A boost raises a negative score too.
        rows, scores = best_first(np.append(rows, others), np.append(scores, theirs))
        return Candidates(rows[:count], scores[:count])

    if not isinstance(ranking, Headed) or ranking.ceiling == np.inf:
        return boosted
    # What stays above all the rest is a head again, and few lists look further.
    ceiling, (rows, scores) = ranking.ceiling * max(factor, 1), ranking.head
    head = scan(_boost, len(rows), rows, scores, matching, float(factor), float(ceiling))
    return Headed(head, boosted, ceiling)


@brief_kernel
def _boost(
    head: Ints,
    given: Doubles,
    matching: Bits,
    factor: float,
    floor: float,
    rows: Ints,
    scores: Doubles,
) -> int:
    """Those that end above the floor, best first: a merge of the boosted with the others."""
    boosted = other = 0
    for found in range(len(head)):
        while boosted < len(head) and not has(matching, head[boosted]):
            boosted += 1
        while other < len(head) and has(matching, head[other]):
            other += 1
        raised = given[boosted] * factor if boosted < len(head) else -np.inf
        plain = given[other] if other < len(head) else -np.inf
        if max(raised, plain) <= floor:
            return found
        if raised > plain or (raised == plain and boosted < other):
            rows[found], scores[found], boosted = head[boosted], raised, boosted + 1
        else:
            rows[found], scores[found], other = head[other], plain, other + 1
    return len(head)


def _reordered(scorer: Scorer, rules: Rules, head: Candidates) -> Candidates:
    """An item's worth goes by its place, so an option means the same for every kind of score."""
    rows = head.rows
    worth = -np.log(np.arange(len(rows)) + _PLACE_DAMPING)
    worth -= _NOVELTY_POWER * rules.novelty * np.log(scorer.trends.likes(rows) + 3)
    if rules.diversity:
        vectors = scorer.picks.vectors[rows] / (scorer.picks.items["norm"][rows, None] + 1e-12)
        described, cost = scorer.content.overlaps(rows), _DIVERSITY_POWER * rules.diversity
        order = _choose_in_turn(worth, vectors @ vectors.T, described, cost)
    else:
        order = (-worth).argsort(kind="stable")
    return Candidates(rows[order], head.scores[order])


@brief_kernel
def _choose_in_turn(worth: Doubles, cosines: Floats, described: Floats, cost: float) -> Longs:
    """Each choice lowers the worth of the rest by how near they are to it."""
    order, is_described = np.empty(len(worth), np.int64), described.any()
    for place in range(len(worth)):
        order[place] = best = worth.argmax()
        for other in range(len(worth)):
            kinds = max(described[best, best], described[other, other], 1) * is_described
            nearness = (max(cosines[best, other], 0) + described[best, other]) / (1 + kinds)
            worth[other] -= cost * nearness**_NEARNESS_POWER
        worth[best] = -np.inf
    return order


class _Caps:
    """What a list holds so far, and so what it may still take."""

    def __init__(self, shelves: Shelves, caps: Sequence[tuple[str, int]]) -> None:
        self._shelves, self._most = shelves, dict(sorted(caps, reverse=True))
        self._counts: dict[str, dict[str | float, int]] = {name: {} for name in self._most}
        self._taken: set[int] = set()

    def walk(self, ranking: Ranking, among: Bits, count: int) -> Iterator[tuple[int, float]]:
        """The ranking's items that the list may take when their turn comes, and so takes."""
        count *= 3 if self._most else 1
        among = among.copy()
        while True:
            rows, scores = ranking(among, count)
            for row, score in zip(rows.tolist(), scores.tolist(), strict=True):
                if row not in self._taken and self._take(row):
                    yield row, score
            if len(rows) < count:
                return
            set_rows(among, rows, False)
            # Or a catalogue of three brands would be walked to its end.
            for name, counts in self._counts.items():
                if full := [value for value, n in counts.items() if n >= self._most[name]]:
                    among = narrowed(among, self._shelves.holding(name, full), False)

    def _take(self, row: int) -> bool:
        """Unless it has a value that the list holds enough of."""
        held = []
        for name, counts in self._counts.items():
            for value in self._shelves.values(name, row):
                if counts.get(value, 0) >= self._most[name]:
                    return False
                held.append((counts, value))
        for counts, value in held:
            counts[value] = counts.get(value, 0) + 1
        self._taken.add(row)
        return True
