"""Prometheus metrics, added up over all workers. Labels are route templates, never ids."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import Scope

_METHODS = {"GET", "POST", "PUT", "DELETE"}
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30)


class Metrics:
    """Workers count into files under PROMETHEUS_MULTIPROC_DIR, which `palate serve` sets."""

    def __init__(self) -> None:
        requests = Counter(
            "palate_requests", "Requests answered.", ["method", "route", "status"], registry=None
        )
        seconds = Histogram(
            "palate_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=None
        )

        @cache
        def series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
            route = route.replace(":id}", "}")
            return requests.labels(method, route, status), seconds.labels(route)

        self._series = series

    def observe(self, scope: Scope, status: int, seconds: float) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        with suppress(OSError):  # A full disk must not cost an answer.
            count, duration = self._series(method, route, status)
            count.inc()
            duration.observe(seconds)


class _Gauges(Collector):
    def __init__(self, values: Mapping[tuple[str, str], float]) -> None:
        self._values = values

    def collect(self) -> Iterator[Metric]:
        for (name, meaning), value in self._values.items():
            yield GaugeMetricFamily(f"palate_{name}", meaning, value)


def exposition(gauges: Mapping[tuple[str, str], float]) -> bytes:
    """The counters of every worker, and these gauges, which are keyed by name and meaning."""
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_Gauges(gauges))
    return generate_latest(registry)
