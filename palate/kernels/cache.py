"""A disk cache of compiled code that notices a change to anything that a kernel is built from.

numba's own looks only at the kernel's file, and would keep a kernel whose helper has changed.
"""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


class SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # numba compares this before it unpickles an index, which may name types that are gone.
        self._cache_file._version += _digest(function.__module__)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk only costs compiling again.
            super().save_overload(signature, compiled)


@cache
def _digest(module: str) -> str:
    """Of the module's source, and that of each of ours that it imports, however indirectly."""
    found = [module]
    for name in found:
        named = re.findall(r"^from (palate[\w.]*) import", _source(name), re.MULTILINE)
        whole = [m.__name__ for m in vars(sys.modules[name]).values() if inspect.ismodule(m)]
        # A package's attributes depend on what else has been imported.
        if not hasattr(sys.modules[name], "__path__"):
            named += [each for each in whole if each.startswith("palate")]
        found += sorted(set(named) - set(found))
    return hashlib.sha256("".join(map(_source, found)).encode()).hexdigest()


@cache
def _source(module: str) -> str:
    return Path(inspect.getfile(sys.modules[module])).read_text("utf-8")
