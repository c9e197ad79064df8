"""Is it working?"""

import time
from collections import defaultdict
from typing import Any

from palate.contract.admin import Job, Stats
from palate.contract.measuring import Accuracy, ListRow
from palate.store import experiments, jobs, reports
from palate.store.stats import get_stats
from palate_app.api.service import Service
from palate_app.dashboard.forms import Form

ACTIONS = ()
_DAYS = 30
_ENOUGH_LISTS = 100
_UNCLAIMED_SECONDS = 20


def read(service: Service, _address: Form) -> dict[str, Any]:
    db = service.db
    stats, lists = get_stats(db), reports.report_lists(db, _DAYS)
    accuracy, active = reports.report_accuracy(db, 60).rows, jobs.active_jobs(db)
    trainings = [job for job in jobs.list_jobs(db, None, 20).jobs if job.kind == "train"]
    by_day, by_scenario = (
        defaultdict[str, list[ListRow]](list),
        defaultdict[str, list[ListRow]](list),
    )
    for row in lists.rows:
        by_day[f"{row.day.day} {row.day:%b}"].append(row)
        by_scenario[row.scenario or ""].append(row)
    days = list(map(_summed, by_day.values()))
    return {
        "stats": stats,
        "active": active,
        "is_unclaimed": is_unclaimed(active),
        "last_training": next((job for job in trainings if job not in active), None),
        "load_error": service.live.error,
        "evidence": _evidence(stats, accuracy),
        "accuracy_labels": [str(row.model_version) for row in accuracy],
        "accuracy": {
            measure: {
                label: list(enumerate(getattr(r, name) for r in accuracy))
                for label, name in own.items()
            }
            for measure, own in {
                "lists": {"Palate": "ndcg_at_10", "The best simple list": "simple_ndcg_at_10"},
                "ratings": {"Palate": "rmse", "Plain averages": "baseline_rmse"},
            }.items()
        },
        "total": lists.total,
        "days": list(by_day),
        "daily": {
            name.capitalize(): list(enumerate(d[name] for d in days))
            for name in ("lists", "outcomes")
        },
        "scenarios": {name: _summed(rows) for name, rows in sorted(by_scenario.items())},
        "experiments": [
            experiments.get_experiment(db, e.name) for e in experiments.running_experiments(db)
        ],
        "histogram": _histogram(stats),
    }


def is_unclaimed(active: list[Job]) -> bool:
    """Whether work waits with no trainer to take it."""
    is_waiting = bool(active) and all(job.status == "queued" for job in active)
    return is_waiting and time.time() - active[0].created_at.timestamp() > _UNCLAIMED_SECONDS


def _evidence(stats: Stats, accuracy: list[Accuracy]) -> dict[str, Any] | None:
    """The latest live figure that rests on enough lists, or else the live version's own test."""
    live = [
        row.model_dump() | {"is_live": True} for row in accuracy if row.questions >= _ENOUGH_LISTS
    ]
    scores = live[-1] if live else stats.live and stats.live.metrics
    if not (scores and scores.get("simple_ndcg_at_10")):
        return None
    lead = scores["ndcg_at_10"] - scores["simple_ndcg_at_10"]
    is_clear = abs(lead) > 2 * scores["ndcg_at_10_error"]
    return scores | {"lead": lead / scores["simple_ndcg_at_10"], "is_clear": is_clear}


def _summed(rows: list[ListRow]) -> dict[str, float]:
    return {
        "lists": sum(row.lists for row in rows),
        "outcomes": sum(sum(row.outcomes.values()) for row in rows),
        "value": sum(row.value for row in rows),
    }


def _histogram(stats: Stats) -> dict[str, int]:
    """With a bar for each step of the scale, rated or not."""
    low, high, counts = (
        stats.settings.scale.min,
        stats.settings.scale.max,
        {b.rating: b.count for b in stats.histogram},
    )
    for step in (1, 0.5, (high - low) / 20):
        marks = [round(low + n * step, 4) for n in range(min(round((high - low) / step), 99) + 1)]
        if len(marks) <= 21 and counts.keys() <= set(marks):
            break
    bars = dict.fromkeys(marks, 0)
    for rating, count in counts.items():
        bars[min(marks, key=lambda mark: abs(mark - rating))] += count
    return {f"{mark:g}": count for mark, count in bars.items()}
