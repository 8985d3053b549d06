"""Prometheus metrics. They are public, so no label contains a user-defined name."""

import os
from collections.abc import Iterator
from http import HTTPMethod
from time import perf_counter
from typing import Final

from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leitai.runtime.health import HealthStatus

MULTIPROCESS_DIRECTORY_VARIABLE: Final = "PROMETHEUS_MULTIPROC_DIR"
"""Names the directory in which worker processes share metrics, so that each reports the total."""

_API_PREFIX: Final = "/api/v1"
_LATENCY_BUCKETS_SECONDS: Final = (0.005, 0.025, 0.1, 0.5, 2.5, 10)


class Metrics:
    """The metrics registry of one app."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        is_multiprocess = MULTIPROCESS_DIRECTORY_VARIABLE in os.environ
        if is_multiprocess:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        self._latency_histogram = Histogram(
            "leitai_request_seconds",
            "Time to the start of a response.",
            ("method", "route", "status"),
            buckets=_LATENCY_BUCKETS_SECONDS,
            registry=None if is_multiprocess else self._registry,
        )
        self._histogram_by_labels: dict[tuple[str, str, int], Histogram] = {}

    def observe_request(self, method: str, route: str, status: int, seconds: float) -> None:
        """Record one request whose response started after `seconds`."""
        key = method if method in HTTPMethod.__members__ else "other", route, status
        if key not in self._histogram_by_labels:
            self._histogram_by_labels[key] = self._latency_histogram.labels(*key)
        self._histogram_by_labels[key].observe(seconds)

    def render_metrics(self, health_status: HealthStatus) -> bytes:
        """Return this server's request metrics and the site's `health_status` in text format."""
        return generate_latest(self._registry) + generate_latest(_HealthCollector(health_status))


class MetricsMiddleware:
    """Records each request's latency under its route pattern, never under its URL."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics
        self._static_paths: set[str] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start_time = perf_counter()

        async def observe_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = self._get_route_label(scope)
                self._metrics.observe_request(
                    scope["method"], route, message["status"], perf_counter() - start_time
                )
            await send(message)

        await self._app(scope, receive, observe_and_send)

    def _get_route_label(self, scope: Scope) -> str:
        """Return the route pattern. A cached response has no route, so its path is looked up."""
        path: str = scope["path"].removeprefix(_API_PREFIX)
        if route := scope.get("route"):
            pattern: str = route.path.removeprefix(_API_PREFIX)
            if pattern == path:
                self._static_paths.add(path)
            return pattern
        return path if path in self._static_paths else "other"


class _HealthCollector(Collector):
    def __init__(self, health_status: HealthStatus) -> None:
        self._health_status = health_status

    def collect(self) -> Iterator[Metric]:
        service_up = GaugeMetricFamily(
            "leitai_service_up", "Whether the service responds.", labels=["service"]
        )
        for service, is_up in self._health_status.is_up_by_service.items():
            service_up.add_metric([service], is_up)
        yield service_up
        if totals := self._health_status.totals:
            yield CounterMetricFamily("leitai_votes", "Rows in the vote log.", totals.vote_count)
            tasks = GaugeMetricFamily("leitai_tasks", "Unfinished tasks.", labels=["status"])
            for status, count in totals.task_count_by_status.items():
                tasks.add_metric([status], count)
            yield tasks
            if "kafka" in self._health_status.is_up_by_service:
                unsent_count = totals.vote_count - totals.relayed_vote_count
                yield GaugeMetricFamily(
                    "leitai_votes_unsent", "Votes not yet relayed to Kafka.", unsent_count
                )
