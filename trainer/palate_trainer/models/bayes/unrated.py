"""Vectors for the items in the catalogue that nobody has rated."""

import numpy as np
from scipy import sparse

from palate.kernels.compile import Floats, Longs
from palate_trainer.numerics.regression import regress

_NEW_RELEASE_SHARE = 0.03
"""Of coming ratings, the share that we expect to go to new releases."""
_MOST_FEATURES = 1_500
_RIDGE = 10


def blend_unrated(items: Floats, counts: Longs, metadata: list[sparse.csr_array]) -> Floats:
    """The unrated rows. `items` has the sampler's estimates, which take such an item as obscure.

    It may instead be new, and so like any other item with its metadata, which rates far higher.
    By Good and Turing, obscure items will get as many ratings as those now rated only once.
    """
    features = sparse.hstack([sparse.csr_array((len(items), 0)), *metadata], format="csr")
    features = features[:, np.argsort(-features.sum(axis=0), kind="stable")[:_MOST_FEATURES]]
    effects = regress(features, items, counts, _RIDGE)
    as_new = features[counts == 0] @ effects[:-1] + effects[-1]
    to_obscure = np.count_nonzero(counts == 1) / counts.sum()
    obscure = to_obscure / (to_obscure + _NEW_RELEASE_SHARE)
    return np.asarray(obscure * items[counts == 0] + (1 - obscure) * as_new, np.float32)
