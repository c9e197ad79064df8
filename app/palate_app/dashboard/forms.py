"""What an address or a form says."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from palate.errors import InvalidInput

LIST_OPTIONS = (
    "n",
    "rank_by",
    "seen",
    "filter",
    "boost",
    "max_per",
    "novelty",
    "diversity",
    "explore",
)


class Form:
    """A field that is empty is not there."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self.pairs = [(name, str(value)) for name, value in pairs if str(value).strip()]

    def __getitem__(self, name: str) -> str:
        return (self.all(name) or [""])[-1]

    def all(self, name: str) -> list[str]:
        return [value for own, value in self.pairs if own == name]

    def number(self, name: str) -> int:
        if not ((text := self[name] or "0").isdecimal() and len(text) < 10):
            raise InvalidInput(f"{name}: give a whole number.")
        return int(text)

    def under(self, prefix: str) -> dict[str, str]:
        return {n.removeprefix(prefix): v for n, v in self.pairs if n.startswith(prefix)}

    def list_options(self, prefix: str = "") -> dict[str, Any]:
        """A field for rules has one on each line."""
        given = {name: value for name, value in self.under(prefix).items() if name in LIST_OPTIONS}
        rules = given.keys() & {"boost", "max_per"}
        return given | {name: list(filter(str.strip, given[name].splitlines())) for name in rules}

    def link(self, view: str, **changes: Any) -> str:
        """This address, with those fields replaced."""
        kept = [pair for pair in self.pairs if pair[0] not in changes]
        query = urlencode(
            [*kept, *((n, v) for n, v in changes.items() if v not in (None, ""))], True
        )
        return f"#{view}?{query}".removesuffix("?")
