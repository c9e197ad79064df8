"""The last stage of a list: boosts, then novelty and diversity, then slots and caps."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from palate.kernels.bits import Bits, flags_of, narrowed, set_rows
from palate.kernels.compile import Doubles, Floats, Longs, brief_kernel
from palate.lists.candidates import Candidates, Headed, Ranking, best_first
from palate.lists.query import Rules
from palate.lists.shelves import Shelves
from palate.signals.scorer import Scorer

_REORDERED = 100
_PLACE_DAMPING = 3
_NOVELTY_POWER, _DIVERSITY_POWER = 2.0, 6.0
_NEARNESS_POWER = 3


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
        yield from caps.walk(ranking, among, count)

    usual = walk(eligible)
    listed: dict[int, float] = {}
    new = walk(narrowed(eligible, shelves.new, True)) if rules.explore else usual
    while (slot := len(listed)) < count:
        explores = int((slot + 1) * rules.explore + 0.5) > int(slot * rules.explore + 0.5)
        if not (found := (explores and next(new, None)) or next(usual, None)):
            break
        caps.take(found[0])
        listed[found[0]] = found[1]
    return Candidates(np.array(list(listed), np.int32), np.array(list(listed.values()), float))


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
    scores = np.where(flags_of(matching, rows), factor * scores, scores)
    order = (-scores).argsort(kind="stable")[: np.count_nonzero(scores > ceiling)]
    return Headed(Candidates(rows[order], scores[order]), boosted, ceiling)


def _reordered(scorer: Scorer, rules: Rules, head: Candidates) -> Candidates:
    """An item's worth goes by its place, so an option means the same for every kind of score."""
    rows, nearness = head.rows, np.zeros((len(head.rows),) * 2, np.float32)
    worth = -np.log(np.arange(len(rows)) + _PLACE_DAMPING)
    worth -= _NOVELTY_POWER * rules.novelty * np.log(scorer.trends.likes(rows) + 3)
    if rules.diversity:
        vectors = scorer.picks.vectors[rows] / (scorer.picks.items["norm"][rows, None] + 1e-12)
        described = scorer.content.overlaps(rows)
        kinds = np.maximum(np.maximum.outer(described.diagonal(), described.diagonal()), 1)
        nearness = (np.maximum(vectors @ vectors.T, 0) + described) / (1 + kinds * described.any())
        nearness = np.float32(_DIVERSITY_POWER * rules.diversity) * nearness**_NEARNESS_POWER
    order = _choose_in_turn(worth, nearness.astype(np.float32))
    return Candidates(rows[order], head.scores[order])


@brief_kernel
def _choose_in_turn(worth: Doubles, costs: Floats) -> Longs:
    """Each choice lowers the worth of the rest by its row of costs."""
    order = np.empty(len(worth), np.int64)
    for place in range(len(worth)):
        order[place] = best = worth.argmax()
        for other in range(len(worth)):
            worth[other] -= costs[best, other]
        worth[best] = -np.inf
    return order


class _Caps:
    """What a list holds so far, and so what it may still take."""

    def __init__(self, shelves: Shelves, caps: Sequence[tuple[str, int]]) -> None:
        self._shelves, self._most = shelves, dict(sorted(caps, reverse=True))
        self._counts: dict[str, dict[str | float, int]] = {name: {} for name in self._most}
        self._taken: set[int] = set()

    def take(self, row: int) -> None:
        self._taken.add(row)
        for name, counts in self._counts.items():
            for value in self._shelves.values(name, row):
                counts[value] = counts.get(value, 0) + 1

    def walk(self, ranking: Ranking, among: Bits, count: int) -> Iterator[tuple[int, float]]:
        """The ranking's items that the list may take when their turn comes."""
        count *= 3 if self._most else 1
        among = among.copy()
        while True:
            rows, scores = ranking(among, count)
            for row, score in zip(rows.tolist(), scores.tolist(), strict=True):
                if row not in self._taken and self._has_room(row):
                    yield row, score
            if len(rows) < count:
                return
            set_rows(among, rows, False)
            # Or a catalogue of three brands would be walked to its end.
            for name, counts in self._counts.items():
                if full := [value for value, n in counts.items() if n >= self._most[name]]:
                    among = narrowed(among, self._shelves.holding(name, full), False)

    def _has_room(self, row: int) -> bool:
        for name, counts in self._counts.items():
            for value in self._shelves.values(name, row):
                if counts.get(value, 0) >= self._most[name]:
                    return False
        return True
