"""One attribute of every item, in arrays that a condition scans."""

import operator
import re
from collections.abc import Callable, Sequence
from fnmatch import translate
from typing import Any

import numpy as np

from palate.kernels.compile import Doubles, Flags, Ints, kernel

Where = Ints | slice
_ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})


class Column:
    """Numbers and flags are in one array. Text is a list of one, and each list has a code.

    An array is empty until a value of its kind comes.
    """

    def __init__(self) -> None:
        self._numbers: Doubles = np.empty(0)
        self._codes: Ints = np.empty(0, np.int32)
        self._lists: list[tuple[str, ...]] = [()]
        self._code_of: dict[tuple[str, ...], int] = {(): 0}
        self._holders: dict[str, list[int]] = {}

    def clear(self, rows: Ints, capacity: int) -> None:
        if len(self._numbers):
            self._numbers = _grown(self._numbers, capacity, np.nan)
            self._numbers[rows] = np.nan
        if len(self._codes):
            self._codes = _grown(self._codes, capacity, 0)
            self._codes[rows] = 0

    def fill(self, given: dict[int, Any], capacity: int) -> None:
        codes = {row: self._code(v) for row, v in given.items() if isinstance(v, str | list)}
        if codes:
            self._codes = _grown(self._codes, capacity, 0)
            self._codes[list(codes)] = list(codes.values())
        if rows := [row for row in given if row not in codes]:
            self._numbers = _grown(self._numbers, capacity, np.nan)
            self._numbers[rows] = [given[row] for row in rows]

    def values(self, row: int) -> Sequence[str | float]:
        if row < len(self._codes) and (code := self._codes.item(row)):
            return self._lists[code]
        number = self._numbers.item(row) if row < len(self._numbers) else np.nan
        return () if number != number else (number,)

    def test(self, how: str, values: Sequence[str | float], where: Where, size: int) -> Flags:
        texts = [value for value in values if isinstance(value, str)]
        numbers = [value for value in values if not isinstance(value, str)]
        found = []
        if len(self._numbers) and (numbers or how == "present"):
            found.append(_test_numbers(how, numbers, self._numbers[where]))
        if len(self._codes) and (texts or how == "present"):
            found.append(self._test_texts(how, texts, self._codes[where]))
        return found[0] | found[1] if found[1:] else found[0] if found else np.zeros(size, bool)

    def _test_texts(self, how: str, texts: list[str], codes: Ints) -> Flags:
        if how == "present":
            return codes > 0
        passes = np.zeros(len(self._lists), bool)
        if how == "=":
            for text in texts:
                passes[self._holders.get(text, [])] = True
        else:
            holds = _text_test(how, texts[0])
            for code in codes.tolist() if len(codes) < len(passes) else range(len(passes)):
                passes[code] = any(map(holds, self._lists[code]))
        return _look_up(passes, codes)

    def _code(self, value: str | list[str]) -> int:
        texts = (value.casefold(),) if isinstance(value, str) else _folded(value)
        if (code := self._code_of.get(texts)) is None:
            code = self._code_of[texts] = len(self._lists)
            self._lists.append(texts)
            for text in texts:
                self._holders.setdefault(text, []).append(code)
        return code


def _folded(texts: list[str]) -> tuple[str, ...]:
    return tuple(sorted(set(map(str.casefold, texts))))


def _grown(array: np.ndarray, size: int, blank: float) -> np.ndarray:
    if len(array) >= size:
        return array
    return np.append(array, np.full(size - len(array), blank, array.dtype))


def _test_numbers(how: str, given: list[float], numbers: Doubles) -> Flags:
    if how == "present":
        return np.asarray(numbers == numbers)
    if how == "=" and given[1:]:
        return np.isin(numbers, given)
    return np.asarray(numbers == given[0] if how == "=" else _ORDERS[how](numbers, given[0]))


def _text_test(how: str, given: str) -> Callable[[str], object]:
    if how == "like":
        return re.compile(translate(given.translate(_AS_GLOB))).match
    return lambda text: _ORDERS[how](text, given)


@kernel
def _look_up(passes: Flags, codes: Ints) -> Flags:
    """Several times quicker than numpy's, which first widens the codes."""
    out = np.empty(len(codes), np.bool_)
    for j in range(len(codes)):
        out[j] = passes[np.uint32(codes[j])]
    return out
