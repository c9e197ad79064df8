"""Conditions as SQL writes them. They are read here and tested in memory, never by a database."""

from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from palate.contract.fields import any_seconds
from palate.contract.limits import CONDITION_DEPTH, CONDITION_TESTS
from palate.errors import invalid_field

GENRE, ADDED_AT = "genre", "added_at"
_GRAMMAR = r"""
start: every (_OR every)*                              -> any
every: unit (_AND unit)*                               -> all
?unit: NOT unit                                         -> negated
     | OPEN start ")"                                   -> group
     | name                                             -> is_true
     | name OPERATOR value                              -> compared
     | literal OPERATOR name                            -> mirrored
     | name [NOT] _IN OPEN value ("," value)* ")"       -> among
     | name [NOT] _BETWEEN value _AND value             -> between
     | name [NOT] _LIKE TEXT                            -> like
     | name _IS [NOT] _NULL                             -> is_null
     | name _IS [NOT] FLAG                              -> is_flag
?name: NAME | QUOTED
?value: literal | QUOTED
?literal: TEXT | NUMBER | FLAG

_OR.2: /or\b/i
_AND.2: /and\b/i
NOT.2: /not\b/i
_IN.2: /in\b/i
_IS.2: /is\b/i
_NULL.2: /null\b/i
_LIKE.2: /i?like\b/i
_BETWEEN.2: /between\b/i
FLAG.2: /(true|false)\b/i
OPEN: "("
OPERATOR: /<=|>=|<>|!=|==|[<>=]/
NAME: /[^\W\d][\w.]*/
QUOTED: /"[^"]*(""[^"]*)*"/
TEXT: /'[^']*(''[^']*)*'/
NUMBER: /[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?/i
%ignore /\s+/
"""
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TRUE_TEXTS = ("true", "t", "yes", "y")


class Condition(NamedTuple):
    """`and`, `or` or `not` of its parts, or a test of one attribute. Text is without its case."""

    operator: str
    parts: tuple["Condition", ...] = ()
    name: str = ""
    values: tuple[str | float, ...] = ()
    position: int = 0
    depth: int = 0

    def tests(self) -> Iterator["Condition"]:
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.tests()


class _Fault(Exception):
    """The reason, and the position."""


def fold_name(name: str) -> str:
    folded = name.casefold()
    return GENRE if folded == "genres" else folded


def read_condition(field: str, text: str, names: Container[str], start: int = 0) -> Condition:
    """From `start` on. An error names the field, and shows the place."""
    try:
        condition = _parse(" " * start + text[start:])
        for test in condition.tests():
            if test.name not in names:
                raise _Fault(unknown_name(test.name), test.position)
    except _Fault as fault:
        reason, at = fault.args
        shown = f"{text[max(at - 30, 0) : at]}▶{text[at : at + 30]}"
        message = f"{reason}, at character {at + 1}: {shown}"
        raise invalid_field(field, message, position=at + 1) from None
    return condition


def unknown_name(name: str) -> str:
    return f"no item has had an attribute {name[:60]!r}"


@lru_cache(256)
def _parse(text: str) -> Condition:
    try:
        condition: Any = _parser().parse(text)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", None) == "$END":
            raise _Fault("it ends too soon", len(text)) from None
        reason = "write it as in SQL, such as price < 50 AND brand = 'Acme'. It cannot be read"
        raise _Fault(reason, error.pos_in_stream) from None
    if (tests := sorted({test.position for test in condition.tests()}))[CONDITION_TESTS:]:
        raise _Fault(f"it has more than {CONDITION_TESTS} tests", tests[CONDITION_TESTS])
    return Condition(*condition)


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def _unquoted(token: Token) -> str:
    if token.type in ("QUOTED", "TEXT"):
        return token[1:-1].replace(2 * token[0], token[0])
    return str(token)


def _test(operator: str, name: Token, *given: Token) -> Condition:
    """Flags are 1 and 0. A quoted number also equals that number, since files do not say which."""
    folded, values = fold_name(_unquoted(name)), list[str | float]()
    for token in given:
        text = _unquoted(token)
        if token.type in ("FLAG", "NUMBER"):
            values.append(float(text.lower() == "true" if token.type == "FLAG" else text))
        elif folded == ADDED_AT and operator != "like":
            try:
                values.append(any_seconds(text))
            except ValueError:
                raise _Fault("give a date such as '2024-01-31'", token.start_pos) from None
        else:
            values.append(text.casefold())
            with suppress(ValueError):
                values += [float(text)] * (operator == "=" and f"{float(text):.15g}" == text)
    return Condition(operator, (), folded, tuple(values), name.start_pos or 0)


def _joined(operator: str, *parts: Condition) -> Condition:
    return Condition(operator, parts, depth=max(part.depth for part in parts))


def _unless(negated: object, name: Token, condition: Condition) -> Condition:
    """The opposite comparison, which a missing value does not match either."""
    if not negated:
        return condition
    return _joined("and", _test("present", name), _joined("not", condition))


def _deeper(token: Token, condition: Condition) -> Condition:
    if condition.depth >= CONDITION_DEPTH:
        raise _Fault(f"it is nested more than {CONDITION_DEPTH} deep", token.start_pos)
    return condition._replace(depth=condition.depth + 1)


@v_args(inline=True)
class _Builder(Transformer[Token, Condition]):
    def any(self, *parts: Condition) -> Condition:
        return _joined("or", *parts) if parts[1:] else parts[0]

    def all(self, *parts: Condition) -> Condition:
        return _joined("and", *parts) if parts[1:] else parts[0]

    def negated(self, token: Token, part: Condition) -> Condition:
        return _deeper(token, _joined("not", part))

    def group(self, token: Token, part: Condition) -> Condition:
        return _deeper(token, part)

    def is_true(self, name: Token) -> Condition:
        test = _test("=", name)
        return _joined(
            "or", test._replace(values=_TRUE_TEXTS), test._replace(operator=">", values=(0.0,))
        )

    def compared(self, name: Token, operator: str, value: Token) -> Condition:
        if operator in _MIRRORED:
            return _test(str(operator), name, value)
        return _unless(operator in ("!=", "<>"), name, _test("=", name, value))

    def mirrored(self, value: Token, operator: str, name: Token) -> Condition:
        return self.compared(name, _MIRRORED.get(operator, operator), value)

    def among(self, name: Token, negated: Token | None, _open: Token, *values: Token) -> Condition:
        return _unless(negated, name, _test("=", name, *values))

    def between(self, name: Token, negated: Token | None, low: Token, high: Token) -> Condition:
        within = _joined("and", _test(">=", name, low), _test("<=", name, high))
        return _unless(negated, name, within)

    def like(self, name: Token, negated: Token | None, pattern: Token) -> Condition:
        return _unless(negated, name, _test("like", name, pattern))

    def is_null(self, name: Token, negated: Token | None) -> Condition:
        return _test("present", name) if negated else _joined("not", _test("present", name))

    def is_flag(self, name: Token, negated: Token | None, flag: Token) -> Condition:
        return _joined("not", _test("=", name, flag)) if negated else _test("=", name, flag)
