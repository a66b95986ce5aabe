"""Prometheus metrics, on an HTTP port of their own."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate

import prometheus_client as prometheus
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from wordferry.base.errors import Code, SetupError
from wordferry.base.meter import SECONDS, Load, Tally
from wordferry.models.model import Loaded
from wordferry.serve.ports import Port
from wordferry.serve.protocol.handlers import HANDLERS
from wordferry.service.calls import CallRecord
from wordferry.service.catalog import Catalog, LiveCatalog

_HISTOGRAMS = {  # a field of Tally: its metric
    "waits": ("queue_seconds", "Time from queue to batch, by sentence."),
    "steps": ("step_seconds", "Time of a step, with its encoding."),
    "rows": ("batch_rows", "Hypotheses in a step."),
}
_COUNTERS = {
    "sentences": ("sentences", "Sentences that the model has finished."),
    "restarts": ("worker_restarts", "Workers that died or hung."),
}
_GAUGES = {  # a field of Load: its metric
    "waiting": ("queue_sentences", "Sentences that wait for a place in the batch."),
    "running": ("running_sentences", "Sentences in the batch."),
    "rows": ("running_rows", "Hypotheses in the batch."),
    "cache_used": ("cache_used_ratio", "The share of the key-value cache that is reserved."),
    "workers": ("workers", "Workers that are ready."),
}


class Metrics(Collector):
    """The counts of calls are kept here. The rest is read from the models at each scrape."""

    def __init__(self, is_ready: Callable[[], bool]) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.catalog: LiveCatalog | None = None
        self.refresh: Callable[[], None] = lambda: None  # has any workers report
        self._is_ready = is_ready
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)  # by model, of any version
        self._registry = registry = prometheus.CollectorRegistry()
        registry.register(self)
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(name, text, labels, "wordferry", registry=registry)

        self._calls = counter("calls", "Calls that have ended.", "method", "status")
        timed = ("call_seconds", "Time of successful calls.", ["method"], "wordferry")
        self._call_seconds = prometheus.Histogram(*timed, registry=registry, buckets=SECONDS)
        self._key_calls = counter("key_calls", "Calls by API key.", "key", "status")
        self._key_text = counter("key_characters", "Characters translated by API key.", "key")
        self._loads = counter("model_loads", "Times that a model was loaded.", "model")
        self._reloads = counter("model_reloads", "Changes of the model list.", "outcome")
        # A rate needs the series to exist before its first event.
        for method in HANDLERS:
            self._calls.labels(method, "OK")
            self._calls.labels(method, "UNAVAILABLE")
        for outcome in ("ok", "failed"):
            self._reloads.labels(outcome)

    def record_call(self, record: CallRecord) -> None:
        self._calls.labels(record.method, record.status.name).inc()
        if key := record.caller.key:
            self._key_calls.labels(key, record.status.name).inc()
            self._key_text.labels(key).inc(record.caller.characters)
        if record.status == Code.OK:
            self._call_seconds.labels(record.method).observe(record.seconds)

    def record_reload(self, catalog: Catalog | None) -> None:
        """None if the new list failed."""
        self._reloads.labels("ok" if catalog else "failed").inc()
        if catalog:
            self.watch(catalog)

    def watch(self, catalog: Catalog) -> None:
        def attach(model: Loaded) -> None:
            model.gate.queue.meter.tally = self._tallies[model.name]
            self._loads.labels(model.name).inc()

        for model in catalog.models:
            if not model.gate.queue.meter.tally:
                attach(model)
        if catalog.model_cache:
            catalog.model_cache.on_load = attach

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("wordferry_ready", "1 while it is ready.", self._is_ready())
        if self.catalog is None:
            return
        self.refresh()
        yield GaugeMetricFamily(
            "wordferry_calls_in_flight", "Calls that have not ended.", self.catalog.calls
        )
        info = InfoMetricFamily("wordferry_model", "The models that new calls get.")
        for model in self.catalog.current.models:
            where = {"device": model.device, "precision": model.precision}
            info.add_metric([], {"model": model.name, "digest": model.digest, **where})
        yield info
        loads: defaultdict[str, list[Load]] = defaultdict(list)  # an old version may be finishing
        for model in self.catalog.models():
            loads[model.name].append(model.gate.queue.load())
        for field, (name, text) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"wordferry_{name}", text, labels=["model"])
            merge = max if name.endswith("ratio") else sum
            for label, versions in loads.items():
                gauge.add_metric([label], merge([getattr(load, field) for load in versions]))
            yield gauge
        yield from _tallied(dict(self._tallies))

    @contextmanager
    def serving(self, port: Port) -> Iterator[str]:
        """Yields the address."""
        port.check()
        try:
            server, _ = prometheus.start_http_server(
                port.number, port.host.strip("[]"), self._registry
            )
        except OSError as error:
            where = port.address(port.number)
            raise SetupError(f"Cannot listen on {where}: {error.strerror}.") from None
        try:
            yield port.address(server.server_port)
        finally:
            server.shutdown()
            server.server_close()


def _tallied(tallies: dict[str, Tally]) -> Iterator[Metric]:
    for field, (name, text) in _HISTOGRAMS.items():
        histograms = HistogramMetricFamily(f"wordferry_{name}", text, labels=["model"])
        for model, tally in tallies.items():
            own = getattr(tally, field)
            bounds = map(floatToGoString, (*own.bounds, math.inf))
            histograms.add_metric(
                [model], [*zip(bounds, accumulate(own.counts), strict=True)], own.total
            )
        yield histograms
    for field, (name, text) in _COUNTERS.items():
        counters = CounterMetricFamily(f"wordferry_{name}", text, labels=["model"])
        for model, tally in tallies.items():
            counters.add_metric([model], getattr(tally, field))
        yield counters
    text = "Tokens encoded, and in best results."
    tokens = CounterMetricFamily("wordferry_tokens", text, labels=["model", "side"])
    for model, tally in tallies.items():
        tokens.add_metric([model, "source"], tally.source_tokens)
        tokens.add_metric([model, "target"], tally.target_tokens)
    yield tokens
