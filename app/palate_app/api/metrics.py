"""Prometheus metrics, added up over all workers. Labels are route templates, never ids."""

import asyncio
import uuid
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

import orjson
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from starlette.types import Scope

from palate_app.scratch import scratch_folder

Gauges = Mapping[tuple[str, str], float]
"""By name and meaning."""

_METHODS = {"GET", "POST", "PUT", "DELETE"}
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)
_SAVE_SECONDS = 0.1


class Metrics:
    """A worker counts in memory, and keeps a copy in a file for the others to read."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._file = scratch, scratch / "metrics" / f"{uuid.uuid4()}.json"
        self._totals: dict[tuple[str, str, int, int], list[float]] = {}
        self._changed = False

    def observe(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        totals = self._totals.setdefault(
            (method, route, status, bisect_left(_BUCKETS, seconds)), [0, 0]
        )
        totals[0] += 1
        totals[1] += seconds
        self._changed = True

    async def keep_saved(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            with suppress(OSError):  # A full disk must not stop the counting.
                if self._changed or not self._file.exists():
                    draft = scratch_folder(self._scratch, "metrics") / self._file.stem
                    draft.write_bytes(orjson.dumps(list(self._totals.items())))
                    draft.replace(self._file)
                    self._changed = False

    async def exposition(self, gauges: Gauges) -> bytes:
        rows = []
        if others := set(self._file.parent.glob("*.json")) - {self._file}:
            await asyncio.sleep(1.5 * _SAVE_SECONDS)  # Until they hold all that has been answered.
        for file in others:
            with suppress(OSError):
                rows += orjson.loads(file.read_bytes())
        return generate_latest(_Families([*rows, *self._totals.items()], gauges))


class _Families(Collector):
    def __init__(self, rows: list[Any], gauges: Gauges) -> None:
        self._rows, self._gauges = rows, gauges

    def collect(self) -> Iterator[Metric]:
        counts, in_bucket = Counter[tuple[str, str, str]](), Counter[tuple[str, int]]()
        sums: dict[str, float] = {}
        for (method, template, status, bucket), (count, seconds) in self._rows:
            route = template.replace(":id}", "}")
            counts[method, route, str(status)] += count
            in_bucket[route, bucket] += count
            sums[route] = sums.get(route, 0) + seconds
        labels, edges = ["method", "route", "status"], [*map(str, map(float, _BUCKETS)), "+Inf"]
        requests = CounterMetricFamily("palate_requests", "Requests answered.", labels=labels)
        for series, count in counts.items():
            requests.add_metric(series, count)
        times = HistogramMetricFamily("palate_request_seconds", "Time to answer.", labels=["route"])
        for route, seconds in sums.items():
            up_to = accumulate(in_bucket[route, bucket] for bucket in range(len(edges)))
            times.add_metric([route], list(zip(edges, up_to, strict=True)), seconds)
        yield from (requests, times)
        for (name, meaning), value in self._gauges.items():
            yield GaugeMetricFamily(f"palate_{name}", meaning, value)
