"""Prometheus metrics. Workers count in Redis, so any API reports on the whole deployment."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import get_args

from prometheus_client import Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from storymark_backends.store.workers import CALL_SECONDS, Failure
from storymark_schemas.status import Health

REQUEST_SECONDS = Histogram(
    "storymark_request_seconds",
    "How long this API process took over its requests.",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)

_GAUGES = {
    "workers": "workers",
    "due": "passes_due",
    "ready": "passes_ready",
    "running": "passes_running",
    "lag": "lag_seconds",
    "set_aside": "set_aside",
    "tokens_today": "tokens_today",
    "embedding": "stories_embedding",
    "wiping": "stories_wiping",
    "inbox": "inbox_entries",
    "dead_letters": "dead_letters",
}
_COUNTERS = {
    "passes": ("passes", "Passes finished."),
    "set_aside": ("step_failures", "Times that a step was set aside."),
    "calls": ("model_calls", "Calls that the model answered."),
    "input_tokens": ("model_input_tokens", "Tokens sent to the model."),
    "output_tokens": ("model_output_tokens", "Tokens that the model wrote."),
}


def render(health: Health, totals: Mapping[str, float]) -> bytes:
    return generate_latest() + generate_latest(_Deployment(health, totals))


@dataclass
class _Deployment(Collector):
    health: Health
    totals: Mapping[str, float]

    def collect(self) -> Iterator[Metric]:
        def total(name: str) -> float:
            return self.totals.get(name, 0)

        for field, name in _GAUGES.items():
            yield _gauge(name, Health.model_fields[field].description, getattr(self.health, field))
        yield _gauge("degraded", "1 while no model is working.", bool(self.health.degraded))
        yield _gauge("redis_bytes", "The memory that Redis uses.", total("used_memory"))
        yield _gauge("redis_limit_bytes", "Its maxmemory; 0 for none.", total("maxmemory"))
        for field, (name, meaning) in _COUNTERS.items():
            yield CounterMetricFamily(f"storymark_{name}", meaning, total(field))

        failures = CounterMetricFamily("storymark_model_failures", "Failed tries.", labels=["kind"])
        for kind in get_args(Failure):
            failures.add_metric([kind], total(f"failed:{kind}"))
        yield failures
        counts = accumulate(total(f"seconds:{most}") for most in CALL_SECONDS)
        yield HistogramMetricFamily(
            "storymark_model_call_seconds",
            "How long calls to the model took.",
            list(zip(map(floatToGoString, CALL_SECONDS), counts, strict=True)),
            total("seconds"),
        )


def _gauge(name: str, meaning: str | None, value: float) -> Metric:
    return GaugeMetricFamily(f"storymark_{name}", meaning or "", value)
