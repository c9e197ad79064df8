"""A vector of eight floats for numba, which LLVM maps to whatever the processor has.

Our rows are short, and for short rows numba's own vectoriser spends more time on loop set-up than
on arithmetic. Tables are therefore padded with zeros to a multiple of `LANES` columns, and loops
step through them a vector at a time. Offsets count floats from the start of a C-ordered array.

Each use of these, prefetching included, wins by over a fifth: `python -m benchmarks kernels`. They
are built on numba's private API, which is why its version is bounded.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from palate.kernels.compile import Floats

LANES = 8
FLOATS_A_CACHE_LINE = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("reassoc", "contract", "nsz")


def padded_width(columns: int) -> int:
    return -(-columns // LANES) * LANES


def padded(table: Any) -> Floats:
    """A float32 copy with zeros added to the last axis, up to a multiple of `LANES`.

    It starts on a cache line, so that no vector straddles two.
    """
    shape = (*table.shape[:-1], padded_width(table.shape[-1]))
    room = np.zeros(math.prod(shape) + FLOATS_A_CACHE_LINE, np.float32)
    wide = room[-room.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)
    wide[..., : table.shape[-1]] = table
    return wide


Width = tuple[int, ...]


def width_of(table: Floats) -> Width:
    """The table's width as the length of a tuple, which to numba is part of a type.

    A kernel that takes it is compiled for each width, with its loops over columns unrolled.
    """
    return (0,) * (int(table.shape[-1]) // LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


def _is_table(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


def _load(_typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_lanes(array, types.intp), generate) if _is_table(array) else None


def _store(_typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return (types.none(array, types.intp, _lanes), generate) if _is_table(array) else None


def _repeat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _splat(_typing: Any, value: Any) -> Any:
    return _lanes(types.float32), lambda _context, builder, _, values: _repeat(builder, values[0])


def _splat_at(_typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.make_array(signature.args[0])(context, builder, arguments[0])
        return _repeat(builder, builder.load(builder.gep(table.data, [arguments[1]])))

    return (_lanes(array, types.intp), generate) if _is_table(array) else None


def _total(_typing: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v8f32")
        return builder.call(add, [ir.FloatType()(0), arguments[0]], fastmath=_FAST)

    return types.float32(_lanes), generate


def _positive_part(_typing: Any, vector: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        own, zero = arguments[0], _VECTOR(None)
        return builder.select(builder.fcmp_ordered("<", own, zero), zero, own)

    return _lanes(_lanes), generate


def _prefetch(_typing: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, word = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])  # To read, into every cache; data.

    return types.none(array, types.intp), generate


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    type_callable(operation)(lambda _typing: lambda a, b: _lanes if a == b == _lanes else None)
    lower_builtin(operation, _Lanes, _Lanes)(
        lambda _context, builder, _, values: getattr(builder, instruction)(*values, flags=_FAST)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

load: Callable[[Floats, Any], Any] = intrinsic(_load)
store: Callable[[Floats, Any, Any], None] = intrinsic(_store)
splat: Callable[[Any], Any] = intrinsic(_splat)
splat_at: Callable[[Floats, Any], Any] = intrinsic(_splat_at)
total: Callable[[Any], np.float32] = intrinsic(_total)
positive_part: Callable[[Any], Any] = intrinsic(_positive_part)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
