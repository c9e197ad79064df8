"""Which scale an import's ratings are on."""

from collections import Counter

from palate.contract.admin import ImportOptions
from palate.errors import Conflict, InvalidInput
from palate.scale import ASSUMED_SCALE, Scale
from palate.store.state import State

_USUAL_RANGES = [(1, 5), (0.5, 5), (0, 5), (0, 10), (1, 10), (0.5, 10), (1, 7), (0, 1), (-1, 1)]
_USUAL_RANGES += [(0, 100), (1, 100), (-10, 10)]
_CHANGE = "Convert the file, or first change the scale in Palate's settings."


def scale_in_force(state: State, has_ratings: bool, asked: str | None) -> Scale | None:
    stored = state.scale if state.scale_is_set else None
    scale = Scale.parse(asked) if asked else None
    if scale is None or (stored and (stored.low, stored.high) == (scale.low, scale.high)):
        return stored
    if stored and has_ratings:
        raise Conflict(f"The stored ratings are on the scale {stored}, not {scale}. {_CHANGE}")
    return scale


def usual_scale(counts: Counter[float], has_ratings: bool, options: ImportOptions) -> Scale:
    """The scale that these ratings plainly use, or an error that shows them."""
    low, high = min(counts), max(counts)
    if low == 0 and high > 1 and counts[0] > max(counts.total() / 3, 1):
        raise InvalidInput(
            f"{counts[0] / counts.total():.0%} of the ratings are 0. If that means 'not rated', "
            f"pass --unrated 0. If it is the worst rating, pass --scale 0:{high:g}. "
            "Nothing was stored."
        )
    is_five_star = low >= 1 and (high == 5 or (has_ratings and high < 5))
    if is_five_star or (low >= 1 and high in (10, 100) and options.unrated is not None):
        half_stars = any(v % 1 for v in counts) and not any(2 * v % 1 for v in counts)
        low, high = 0.5 if half_stars else 1, max(high, 5)
    if (low, high) not in _USUAL_RANGES:
        shown = [f"{value:g}" for value in sorted(counts)]
        shown[12:-1] = ["…"] * (len(shown) > 13)
        marker = (
            low
            if low == -1 or low <= -9 < 0 <= sorted(counts)[:2][-1]
            else high
            if high in (99, 999)
            else None
        )
        cure = (
            f"If {marker:g} means 'not rated', pass --unrated {marker:g}. Otherwise give"
            if marker
            else "Give"
        )
        raise InvalidInput(
            f"The ratings run from {low:g} to {high:g} (found {', '.join(shown)}), which is not a "
            f"usual scale. {cure} the scale with --scale MIN:MAX. Nothing was stored."
        )
    if has_ratings and high != ASSUMED_SCALE.high:
        raise Conflict(
            f"The stored ratings are on the scale {ASSUMED_SCALE}, and these run from {low:g} to "
            f"{high:g}. {_CHANGE}"
        )
    return Scale(low, high)
