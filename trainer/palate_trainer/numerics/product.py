"""A sparse table times a padded dense one."""

import numpy as np

from palate.kernels.compile import Floats, Ints, Longs, kernel
from palate.kernels.linear import add_row
from palate_trainer.data.dataset import Rows


def product(rows: Rows, table: Floats) -> Floats:
    out = np.zeros((len(rows.starts) - 1, table.shape[1]), np.float32)
    _add_product(*rows, table, out)
    return out


@kernel
def _add_product(starts: Longs, columns: Ints, values: Floats, table: Floats, out: Floats) -> None:
    for row in range(len(out)):
        sums = out[row]
        for j in range(starts[row], starts[row + 1]):
            add_row(sums, values[j], table, columns[j])
