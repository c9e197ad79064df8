"""Lists from the serving code, and the simple lists, against what users went on to like."""

from typing import Any

import numpy as np

from palate.lists.path import find_eligible, make_list
from palate.lists.query import Query
from palate_trainer.evaluation.metrics import LIST_LENGTH
from palate_trainer.evaluation.simple import MOST_LIKED, SimpleLists
from palate_trainer.numerics.measures import discounts
from palate_trainer.ranking.questions import Round
from palate_trainer.run import Run
from palate_trainer.served import Served

_MOMENTS = ("visit_start", "within_visit")
_MEASURES = ("ndcg_at_10", "recall_at_10", "coverage", *(f"ndcg_at_10_{each}" for each in _MOMENTS))
NO_LISTS: dict[str, Any] = dict.fromkeys(
    [
        *(whose + name for whose in ("", "most_liked_", "simple_") for name in _MEASURES),
        *("simple_list", "ndcg_at_10_error", "questions"),
    ]
)


def score_lists(part: Round, served: Served, most: int, run: Run) -> dict[str, Any]:
    scorer, simple, log = served.scorer, SimpleLists(served), part.data.log
    weights = discounts(LIST_LENGTH)
    moments, lists, gains, recalls = [], [], [], []
    for asked, question in enumerate(part.ask(served, part.data.is_success, most)):
        if not asked % 256:
            run.progress(asked / most)
        query = Query(served.profile(question.user), LIST_LENGTH, at=question.at)
        ours = make_list(scorer, served.shelves, query).rows
        theirs = simple.lists(query.user.history, find_eligible(scorer, served.shelves, query))
        lists.append(np.vstack([np.append(ours, [-1] * (LIST_LENGTH - len(ours))), theirs]))
        wanted = list(set(served.row_of_column[log.columns[question.answers]].tolist()))
        hits = (lists[-1][:, :, None] == wanted).any(axis=2)
        gains.append(hits @ weights / weights[: len(wanted)].sum())
        recalls.append(hits.sum(axis=1) / len(wanted))
        moments.append(question.moment)
    if not moments:
        return NO_LISTS
    ndcg, recall, shown, asked_at = map(np.array, (gains, recalls, lists, moments))
    best = 1 + int(ndcg[:, 1:].mean(axis=0).argmax())
    scores = NO_LISTS | {
        "questions": len(moments),
        "simple_list": simple.names[best - 1],
        "ndcg_at_10_error": float((ndcg[:, 0] - ndcg[:, best]).std() / len(moments) ** 0.5),
    }
    for whose, n in {"": 0, "most_liked_": 1 + MOST_LIKED, "simple_": best}.items():
        scores[f"{whose}ndcg_at_10"] = float(ndcg[:, n].mean())
        scores[f"{whose}recall_at_10"] = float(recall[:, n].mean())
        scores[f"{whose}coverage"] = len(np.setdiff1d(shown[:, n], -1)) / part.data.items
        for moment in set(_MOMENTS) & set(moments):
            scores[f"{whose}ndcg_at_10_{moment}"] = float(ndcg[asked_at == moment, n].mean())
    return scores
