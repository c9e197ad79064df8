"""One copy of a model's arrays for all the workers of a server.

The artefact itself is never mapped: it may be remote, and a mapped file that someone truncates
kills the process. The first worker to load a version writes a checked copy that the rest share.
"""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from palate.artefacts.model import Model
from palate_app.scratch import first_to_write

_SPARE_ROWS = 2**14


def share(model: Model, folder: Path) -> Model:
    """Map each array copy-on-write, with spare rows for new items in the tables that grow."""
    folder.mkdir(exist_ok=True)
    parts: dict[str, Any] = {}
    for owner, part in model.parts.items():
        mapped = {}
        for name, array in part.stored().items():
            if isinstance(array, np.ndarray) and array.size:
                rows = 2 * len(array) + _SPARE_ROWS if name in part.PER_ITEM else len(array)
                mapped[name] = _mapped(array, rows, folder / f"{owner}.{name}")
        parts[owner] = replace(part, **mapped)
    for other in folder.parent.iterdir():
        if other != folder:
            shutil.rmtree(other, ignore_errors=True)
    return Model(**parts)


def _mapped(array: NDArray[Any], rows: int, path: Path) -> NDArray[Any]:
    if not path.exists():
        with first_to_write(path) as draft:
            draft.write(array.data)
            draft.truncate(rows * array[0].nbytes)  # Spare rows are a hole, and take no space.
    return np.asarray(np.memmap(path, array.dtype, "c", shape=(rows, *array.shape[1:])))
