"""One copy of a model's arrays for all the workers of a server.

The artefact itself is never mapped: it may be remote, and a mapped file that someone truncates
kills the process. The first worker to load a version writes a checked copy that the rest share.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPARE_ROWS = 2**14


def share(
    arrays: Mapping[str, NDArray[Any]], growing: Collection[str], folder: Path
) -> dict[str, NDArray[Any]]:
    """Map each array copy-on-write, with spare rows after those in `growing` for new items."""
    folder.mkdir(parents=True, exist_ok=True)
    shared = {}
    for name, array in arrays.items():
        rows = 2 * len(array) + _SPARE_ROWS if name in growing else len(array)
        shared[name] = _mapped(array, rows, folder / name) if array.size else array
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    return shared


def _mapped(array: NDArray[Any], rows: int, path: Path) -> NDArray[Any]:
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(array.data)
            draft.truncate(rows * array[0].nbytes)  # Spare rows are a hole, and take no space.
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return np.asarray(np.memmap(path, array.dtype, "c", shape=(rows, *array.shape[1:])))
