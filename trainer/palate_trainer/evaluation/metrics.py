"""The measures, each a function of plain arrays."""

import numpy as np

from palate.kernels.compile import Doubles, Flags, Longs
from palate_trainer.numerics.measures import rmse

LIST_LENGTH = 10
CUT_OFFS = (1, 2, 3, 5, 10, 15, 20, 30, 50)
BANDS = {"0": 0, "1-4": 1, "5-19": 5, "20-49": 20, "50-199": 50, "200+": 200}


def mae(predicted: np.ndarray, actual: np.ndarray) -> float:
    return float(np.mean(np.abs(predicted - actual)))


def errors_by_band(errors: Doubles, known: Longs) -> list[dict[str, str | float]]:
    """Errors by how many training ratings each test rating's user had."""
    bands = np.searchsorted(list(BANDS.values()), known, side="right") - 1
    return [
        {
            "user_ratings": name,
            "count": len(own),
            "rmse": rmse(own, 0 * own),
            "mae": mae(own, 0 * own),
        }
        for band, name in enumerate(BANDS)
        if len(own := errors[bands == band])
    ]


def calibration_error(chances: Doubles, liked: Flags, bins: int = 10) -> float:
    """The mean gap between stated and observed frequency, over equal-width bins."""
    gaps = np.bincount(np.minimum(chances * bins, bins - 1).astype(int), chances - liked)
    return float(np.abs(gaps).sum() / len(chances))


def precision_and_recall(
    users: np.ndarray, predicted: Doubles, liked: Flags
) -> list[dict[str, float]]:
    """As in the BCS paper: rank each user's held-out items by prediction, and keep the first N."""
    order = np.lexsort((-predicted, users))
    users, liked = np.unique(users[order], return_inverse=True)[1], liked[order]
    place = np.arange(len(users)) - np.searchsorted(users, users)
    sizes, likes = np.bincount(users), np.bincount(users, liked)
    points = []
    for n in CUT_OFFS if liked.any() else ():
        hits = np.bincount(users, liked & (place < n))
        precision = np.mean(hits / np.minimum(sizes, n))
        recall = np.mean(hits[likes > 0] / likes[likes > 0])
        points.append({"n": n, "precision": float(precision), "recall": float(recall)})
    return points
