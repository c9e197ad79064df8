"""From metadata to vectors, for users and items that have no ratings to go by."""

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats, Longs


def regress(features: sparse.csr_array, targets: Floats, counts: Longs, ridge: float) -> Floats:
    """Ridge regression: a row for each feature, then the intercept, which is free."""
    design = sparse.hstack([features, np.ones((features.shape[0], 1))], format="csr", dtype="f4")
    weighted = (sparse.diags_array(votes(counts)) @ design).T
    gram = (weighted @ design).toarray() + np.diag([ridge] * features.shape[1] + [1e-9])
    return np.linalg.solve(gram, weighted @ targets).astype(np.float32)


def votes(counts: Longs) -> Floats:
    """Between an even vote, which suits the catalogue, and one by ratings, which suits demand."""
    return np.asarray(np.sqrt(counts) / np.sqrt(counts[counts > 0]).mean(), np.float32)
