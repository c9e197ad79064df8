"""Templates, and messages for people who have no terminal."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from jinja2 import Environment, PackageLoader

from palate import charts
from palate.errors import PalateError
from palate_app.api.uploads import FLAG
from palate_app.dashboard.forms import Form

_CONTROLS = {
    "columns": "the choices under “Columns”",
    "header": "“First row” set to names",
    "no-header": "“First row” set to data",
    "skip-bad": "“Skip bad lines”",
    "yes": "“Even if that removes a lot”",
    "kind": "“It holds”",
    "unrated": "“Means not rated”",
    "user": "“One user”",
}
_FOR_DEVELOPERS = re.compile(r"`palate|\b(GET|POST|PUT|DELETE)\b")


def plain(problem: object) -> str:
    """Options go by their controls' labels, and commands and routes are left out."""

    def control(flag: re.Match[str]) -> str:
        label = _CONTROLS.get(flag[1], f"“{flag[1].replace('-', ' ').capitalize()}”")
        takes_value = flag[2] and flag[1] not in (
            "columns",
            "header",
            "no-header",
            "skip-bad",
            "yes",
        )
        return f"{label} set to " if takes_value else label + (flag[2] or "")

    text = re.sub(
        r"(?<=--columns) \S*=[^\s.]*|(?<=--user) ID|(?<=--type) NAME|(?<=--sheet) NAME",
        "",
        str(problem),
    )
    text = re.sub(r"\b([Pp])ass (?=--)", lambda found: "Use " if found[1] == "P" else "use ", text)
    sentences = re.split(r"(?<=\.) ", FLAG.sub(control, text))
    return " ".join([each for each in sentences if not _FOR_DEVELOPERS.search(each)] or sentences)


def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """Its result, or a `problem` to show in its place."""
    try:
        return work(*arguments)
    except PalateError as error:
        return {"problem": plain(error)}


def _formatted(pattern: str) -> Callable[[Any], str]:
    return lambda value: "–" if not isinstance(value, int | float) else format(value, pattern)


def _when(time: datetime | float | None) -> str:
    time = datetime.fromtimestamp(time, UTC) if isinstance(time, int | float) else time
    return f"{time.day} {time:%b %Y, %H:%M} UTC" if time else "undated"


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(
            "*".join(map(str, v)) if isinstance(v, list | tuple) else str(v) for v in value
        )
    if isinstance(value, datetime):
        return _when(value)
    return f"{value:.10g}" if isinstance(value, float) else "" if value is None else str(value)


_templates = Environment(
    loader=PackageLoader("palate_app.dashboard"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"plain": plain, "when": _when, "shown": _shown}
for _name, _pattern in {
    "n": ",",
    "fixed": ".3f",
    "share": ".1%",
    "lift": "+.1%",
    "money": ",.2f",
}.items():
    _templates.filters[_name] = _formatted(_pattern)
_templates.globals |= {"charts": charts, "link": Form(()).link}


def draw(view: str, address: Form, found: dict[str, Any]) -> str:
    return _templates.get_template(f"{view}.html").render(found, address=address)
