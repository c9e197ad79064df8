"""Who won, by a test that stays valid however often it is looked at.

It is the mixture sequential probability ratio test on the difference of two rates. With a normal
prior of variance τ² on the standardised difference, and r = τ² n₁n₂ / (n₁ + n₂), the true
difference leaves ± k standard errors at any look with a chance of at most α, where

    k² = (1 + 1/r) (2 ln(1/α) + ln(1 + r))
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

_ALPHA, _IMBALANCE_ALPHA = 0.05, 0.001
_TAU = 0.15
_FEWEST_EXPECTED = 5
"""With fewer users expected either way in an arm, the normal approximation fails."""


class Tally(NamedTuple):
    users: int
    converted: int

    @property
    def rate(self) -> float:
        return self.converted / self.users


class Finding(NamedTuple):
    conclusion: Literal["too early", "no difference", "winner"]
    winner: int | None
    intervals: list[tuple[float, float] | None]
    """For each arm's difference from the first, as a share of the first's rate."""


def _errors_allowed(size: float, alpha: float) -> float:
    r = _TAU**2 * size
    return math.sqrt((1 + 1 / r) * (2 * math.log(1 / alpha) + math.log1p(r)))


def _margin(one: Tally, other: Tally, alpha: float) -> float:
    fewer, both = min(one.users, other.users), one.users + other.users
    rate = (one.converted + other.converted) / max(both, 1)
    if fewer * min(rate, 1 - rate) < _FEWEST_EXPECTED:
        return math.inf
    size = one.users * other.users / both
    return _errors_allowed(size, alpha) * math.sqrt(rate * (1 - rate) / size)


def weigh(arms: Sequence[Tally], smallest_lift: float) -> Finding:
    """A winner beats every other arm. The chance of an error is shared among all the pairs."""
    alpha, control = _ALPHA / math.comb(len(arms), 2), arms[0]
    intervals: list[tuple[float, float] | None] = [None] * len(arms)
    if not all(arm.users for arm in arms):
        return Finding("too early", None, intervals)
    for n, arm in enumerate(arms[1:], 1):
        if control.converted and math.isfinite(margin := _margin(control, arm, alpha)):
            low, high = ((arm.rate + side * margin) / control.rate - 1 for side in (-1, 1))
            intervals[n] = max(low, -1), high
    best = max(range(len(arms)), key=lambda n: arms[n].rate)
    others = [arm for n, arm in enumerate(arms) if n != best]
    if all(arms[best].rate - arm.rate > _margin(arms[best], arm, alpha) for arm in others):
        return Finding("winner", best, intervals)
    is_small = all(each and max(map(abs, each)) < smallest_lift for each in intervals[1:])
    return Finding("no difference" if is_small else "too early", None, intervals)


def is_unbalanced(users: Sequence[int], shares: Sequence[float]) -> bool:
    """The shares add up to 1."""
    total = sum(users)
    return any(
        total * min(share, 1 - share) >= _FEWEST_EXPECTED
        and abs(count - total * share)
        > _errors_allowed(total, _IMBALANCE_ALPHA / len(users))
        * math.sqrt(total * share * (1 - share))
        for count, share in zip(users, shares, strict=True)
    )
