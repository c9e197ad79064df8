"""What counts as clearly worse: by a margin, and by more than chance."""

import numpy as np

from palate.kernels.compile import Doubles
from palate_trainer.evaluation.scoring import Scores

_RATING_MARGIN = 0.01
_LIST_MARGIN = 0.2


def rating_objection(scores: Scores, excess: Doubles, unit: float) -> str | None:
    """`excess` is each squared error less that of `baseline`."""
    beyond_chance = excess.mean() > 2 * excess.std() / np.sqrt(len(excess))
    margin = _RATING_MARGIN * max(scores["baseline_rmse"], unit)
    if beyond_chance and scores["rmse"] > scores["baseline_rmse"] + margin:
        return (
            f"Its RMSE of {scores['rmse']:.4f} is clearly worse than baseline's "
            f"{scores['baseline_rmse']:.4f} on the same held-out ratings."
        )
    return None


def list_objection(scores: Scores | None, live: Scores | None, is_repeat: bool) -> str | None:
    """Two versions are tested on different data, so each is measured by its simple list.

    A repeat of the live request need only match that list: a lead may shrink as a site changes,
    and the newer data must not be kept out for good.
    """
    if not scores or not scores["simple_ndcg_at_10"]:
        return None
    if live and live.get("split") == scores["split"] and live["simple_ndcg_at_10"]:
        lead = live["ndcg_at_10"] / live["simple_ndcg_at_10"]
    elif is_repeat:
        return None
    else:
        lead = 1
    lead = min(lead, 1) if is_repeat else lead
    expected, found = lead * scores["simple_ndcg_at_10"], scores["ndcg_at_10"]
    if expected - found > max(_LIST_MARGIN * expected, 3 * scores["ndcg_at_10_error"]):
        whose = "the simple list's" if lead == 1 else "what the live version's lead would give,"
        return f"Its lists' nDCG@10 of {found:.4f} is clearly worse than {whose} {expected:.4f}."
    return None
