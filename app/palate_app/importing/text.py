"""Lines of text from a stream, within the limits on size."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from palate.contract.limits import LINE_CHARACTERS, UNPACKED_BYTES
from palate.errors import InvalidInput, TooLarge

_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(stream: IO[bytes], encoding: str) -> Iterator[str]:
    return chain.from_iterable(_blocks(stream, encoding))


def _blocks(stream: IO[bytes], encoding: str) -> Iterator[list[str]]:
    # Undecodable bytes come through marked, so that the error can name their line.
    text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    line, size = 1, 0
    while True:
        try:
            block = text.read(2**18) + (rest := text.readline(LINE_CHARACTERS))
        except UnicodeError:
            raise _wrong_encoding(line, encoding) from None
        if not block:
            return
        lines = list(io.StringIO(block if size else block.removeprefix("\ufeff"), newline=""))
        if not block.isascii() and _UNDECODED.search(block):
            first = next(n for n, each in enumerate(lines, line) if _UNDECODED.search(each))
            raise _wrong_encoding(first, encoding)
        if not size and block[:200].count("\0") > len(block[:200]) // 4:
            raise _wrong_encoding(1, encoding)
        line, size = line + len(lines), size + len(block)
        if len(rest) == LINE_CHARACTERS:
            raise TooLarge(f"line {line - 1} is longer than {LINE_CHARACTERS:,} characters.")
        if size > UNPACKED_BYTES:
            raise TooLarge(f"it unpacks to more than {UNPACKED_BYTES >> 30} GiB. Split it.")
        yield lines


def _wrong_encoding(line: int, encoding: str) -> InvalidInput:
    return InvalidInput(
        f"line {line} is not {encoding.upper()} text. Name the file's encoding, such as "
        "--encoding cp1252, --encoding latin-1 or --encoding utf-16."
    )
