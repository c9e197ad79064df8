"""Sets of rows, a bit a row. A copy of a million costs microseconds, so each request has its own.

Sets may differ in length: a row beyond the end is not in the set.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from palate.kernels.compile import Flags, Index, Ints, brief_kernel, i64, routine, u64

Bits = NDArray[np.uint64]


def words_for(rows: int) -> int:
    return (rows + 63) >> 6


def pack(flags: Flags) -> Bits:
    packed = np.packbits(flags, bitorder="little")
    return np.append(packed, np.zeros(-len(packed) % 8, np.uint8)).view("<u8")


def only_rows(bits: Bits, rows: Ints) -> Bits:
    wanted = np.zeros_like(bits)
    set_rows(wanted, rows, True)
    return wanted & bits


def without_rows(bits: Bits, rows: Ints) -> Bits:
    set_rows(bits := bits.copy(), rows, False)
    return bits


@brief_kernel
def set_rows(bits: Bits, rows: Ints, present: bool) -> None:
    for row in rows:
        if row >> 6 < len(bits):
            bit = u64(1) << u64(row & 63)
            bits[row >> 6] = bits[row >> 6] | bit if present else bits[row >> 6] & ~bit


@brief_kernel
def narrowed(bits: Bits, other: Bits, inside: bool) -> Bits:
    """The rows of `bits` that are in `other`, or those that are not."""
    out, flip = bits.copy(), u64(0) if inside else ~u64(0)
    for word in range(min(len(bits), len(other))):
        out[word] &= other[word] ^ flip
    for word in range(len(other), len(bits)):
        out[word] &= flip
    return out


@routine
def has(bits: Bits, row: int) -> bool:
    word = bits[u64(row >> 6)] if row >> 6 < len(bits) else u64(0)
    return bool(word >> u64(row & 63) & u64(1))


@routine
def following(bits: Bits, row: int) -> int:
    """The first row of the set after this one, or -1."""
    row += 1
    while row >> 6 < len(bits):
        rest = bits[u64(row >> 6)] >> u64(row & 63)
        if rest:
            return row + int(i64(trailing_zeros(rest)))
        row = (row | 63) + 1
    return -1


@routine
def _size(word: Index) -> int:
    size = 0
    while word:
        word, size = word & (word - u64(1)), size + 1
    return size


@brief_kernel
def rows_if_few(bits: Bits, most: int) -> Ints:
    """All the rows in order, or none if there are more than `most`."""
    size = 0
    for word in bits:
        size += _size(word)
        if size > most:
            size = 0
            break
    rows, row = np.empty(size, np.int32), -1
    for place in range(size):
        rows[place] = row = following(bits, row)
    return rows


@brief_kernel
def flags_of(bits: Bits, rows: Ints) -> Flags:
    flags = np.empty(len(rows), np.bool_)
    for j, row in enumerate(rows):
        flags[j] = has(bits, row)
    return flags


@brief_kernel
def first_of(bits: Bits, count: int, also_from: int) -> Bits:
    """About so many of its first rows, and those from `also_from` on, up to as many again."""
    out, left = bits.copy(), count
    for word in range(len(bits)):
        if word == max(also_from >> 6, len(bits) - (count >> 6)):
            break
        out[word] *= u64(left > 0)
        left -= _size(out[word])
    return out
