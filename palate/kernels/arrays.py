"""Array types, for code that should not wait for numba to load."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Records = Any
"""A structured array. Kernels read its fields by name, as quickly as numbered columns."""
