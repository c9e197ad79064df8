"""Charts as SVG, for the dashboard and for an evaluation's report. They need no script or style."""

import math
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

Points = Sequence[tuple[float, float | None]]
_COLOURS = ["#c8503c", "#0f86c9", "#009e73", "#c99400", "#cc79a7", "#8c6bb1", "#888888", "#56b4e9"]
_WIDTH, _LEFT, _RIGHT, _TOP, _FLOOR = 420, 52, 396, 16, 188
_MOST_LABELS = 6
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="currentColor">{}</text>')


def _axis(
    values: Sequence[float], start: int, end: int
) -> tuple[Callable[[float], float], list[float]]:
    """Where a value lies, and ticks at round numbers that span the values."""
    rough = (max(values) - min(values) or abs(values[0]) or 1) / 4
    step = next(
        s for m in (1, 2, 5, 10) if (s := m * 10.0 ** math.floor(math.log10(rough))) >= rough
    )
    first = math.floor(min(values) / step)
    steps = max(math.ceil(max(values) / step) - first, 1)
    ticks = [(first + n) * step for n in range(steps + 1)]
    return lambda value: start + (value / step - first) / steps * (end - start), ticks


def _frame(label: str, parts: Sequence[Markup], height: int) -> Markup:
    svg = (
        '<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}" font-size="12">{}</svg>'
    )
    return Markup(svg).format(_WIDTH, height, label, Markup("").join(parts))


def lines(
    series: Mapping[str, Points], x_name: str, y_name: str, labels: Sequence[str] = ()
) -> Markup:
    """With `labels`, each x is a place among them. Empty if there is nothing to draw."""
    drawn = {name: [(x, y) for x, y in own if y is not None] for name, own in series.items()}
    if not (points := [point for own in drawn.values() for point in own]):
        return Markup("")
    (across, x_ticks), (up, y_ticks) = (
        _axis([point[n] for point in points], *span)
        for n, span in enumerate([(_LEFT, _RIGHT), (_FLOOR, _TOP)])
    )
    marks = {tick: f"{tick:g}" for tick in x_ticks}
    if labels:
        marks = dict(list(enumerate(labels))[:: -(-len(labels) // _MOST_LABELS)])
        across = lambda x: _LEFT + (x + 0.5) / len(labels) * (_RIGHT - _LEFT)  # noqa: E731
    rule = Markup('<path d="M{} {:.1f}H{}" stroke="currentColor" opacity=".15"/>')
    parts = [rule.format(_LEFT, up(tick), _RIGHT) for tick in y_ticks]
    parts += [_TEXT.format(_LEFT - 6, up(tick) + 4, "end", f"{tick:,.6g}") for tick in y_ticks]
    parts += [_TEXT.format(across(x), _FLOOR + 17, "middle", mark) for x, mark in marks.items()]
    parts.append(_TEXT.format((_LEFT + _RIGHT) / 2, _FLOOR + 35, "middle", x_name))
    line = Markup('<polyline fill="none" stroke="{}" stroke-width="2" points="{}"/>')
    dot = Markup('<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"/>')
    drawn = {name: own for name, own in drawn.items() if own}
    for n, (name, own) in enumerate(drawn.items()):
        colour, (row, column) = _COLOURS[n % len(_COLOURS)], divmod(n, 2)
        parts.append(line.format(colour, " ".join(f"{across(x):.1f},{up(y):.1f}" for x, y in own)))
        parts += [dot.format(across(x), up(y), colour) for x, y in own if len(own) <= 31]
        x, y = _LEFT + 180 * column, _FLOOR + 56 + 18 * row
        parts += [dot.format(x, y - 4, colour), _TEXT.format(x + 9, y, "start", name[:28])]
    return _frame(f"{y_name} against {x_name}", parts, _FLOOR + 46 + 18 * -(-len(drawn) // 2))


def bars(counts: Mapping[str, int], name: str) -> Markup:
    most, step, parts = max(counts.values()) or 1, _WIDTH / len(counts), []
    bar = Markup('<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="2" fill="{}"/>')
    for n, (label, count) in enumerate(counts.items()):
        height, middle = (_FLOOR - _TOP - 4) * count / most, step * (n + 0.5)
        parts.append(
            bar.format(middle - 0.38 * step, _FLOOR - height, 0.76 * step, height, _COLOURS[0])
        )
        if len(counts) <= 11:
            short = (
                f"{count:,}"
                if count < 10**4
                else f"{count / 1e3:.0f}k"
                if count < 10**6
                else f"{count / 1e6:.1f}M"
            )
            parts.append(_TEXT.format(middle, _FLOOR - height - 5, "middle", short))
        if len(counts) <= 11 or not n % 2:
            parts.append(_TEXT.format(middle, _FLOOR + 17, "middle", label))
    summary = ", ".join(f"{label}: {count:,}" for label, count in counts.items())
    return _frame(f"{name}. {summary}", parts, _FLOOR + 24)
