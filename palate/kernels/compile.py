"""How kernels are compiled, and the array types that they take."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from palate.kernels.arrays import Flags as Flags
from palate.kernels.arrays import Records as Records
from palate.kernels.cache import SourceKeyedCache

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]

# Inside a kernel, numba converts between kinds of number by rules that mypy does not know.
Real = Any
Index = Any
f32: Callable[[Any], Real] = np.float32
u32: Callable[[Any], Index] = np.uint32
u64: Callable[[Any], Index] = np.uint64
"""Indexing by an unsigned number also spares numba its check for negative indices."""
i64: Callable[[Any], Index] = np.int64

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Free to reorder sums, but not to assume that NaN never happens: a diverged fit must show.
_OPTIONS = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Kernels release the GIL, so threads share work."""
    return _cached(function, nogil=True)


def brief_kernel(function: _Function) -> _Function:
    """One that takes microseconds, and so less than it costs to hand the GIL over."""
    return _cached(function, nogil=False)


def _cached(function: _Function, nogil: bool) -> _Function:
    compiled = numba.njit(nogil=nogil, **_OPTIONS)(function)
    with suppress(RuntimeError):  # There is no folder to write to, so each process compiles.
        compiled._cache = SourceKeyedCache(function)
    return cast(_Function, compiled)


def step(function: _Function) -> _Function:
    """A part of a kernel. Python cannot call it, which leaves less to compile."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def routine(function: _Function) -> _Function:
    """A small step that is inlined. It may not allocate, which spares it reference counting."""
    compiled = numba.njit(no_cpython_wrapper=True, _nrt=False, forceinline=True, **_OPTIONS)(
        function
    )
    return cast(_Function, compiled)
