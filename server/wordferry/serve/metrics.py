"""Prometheus metrics, on an HTTP port of their own."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from wordferry.base.errors import Code, SetupError
from wordferry.base.meter import Load, Step
from wordferry.models.model import Loaded
from wordferry.serve.grpc.handlers import HANDLERS
from wordferry.serve.ports import Port
from wordferry.service.calls import CallRecord
from wordferry.service.catalog import Catalog, LiveCatalog

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_ROWS = tuple(2**power for power in range(11))
_GAUGES = {  # a field of Load: its metric
    "waiting": ("queue_sentences", "Sentences that wait for a place in the batch."),
    "running": ("running_sentences", "Sentences in the batch."),
    "rows": ("running_rows", "Hypotheses in the batch."),
    "cache_used": ("cache_used_ratio", "The share of the key-value cache that is reserved."),
    "workers": ("workers", "Workers that are ready."),
}


class Metrics(Collector):
    """Counters are kept here. Gauges are read from the models at each scrape."""

    def __init__(self, is_ready: Callable[[], bool]) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.catalog: LiveCatalog | None = None
        self._is_ready = is_ready
        self._registry = registry = prometheus.CollectorRegistry()
        registry.register(self)
        prometheus.ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(name, text, labels, "wordferry", registry=registry)

        def histogram(name: str, text: str, label: str = "model") -> prometheus.Histogram:
            buckets = _SECONDS if name.endswith("seconds") else _ROWS
            return prometheus.Histogram(
                name, text, [label], "wordferry", registry=registry, buckets=buckets
            )

        self._calls = counter("calls", "Calls that have ended.", "method", "status")
        self._call_seconds = histogram("call_seconds", "Time of successful calls.", "method")
        self._queue_seconds = histogram("queue_seconds", "Time from queue to batch, by sentence.")
        self._step_seconds = histogram("step_seconds", "Time of a step, with its encoding.")
        self._batch_rows = histogram("batch_rows", "Hypotheses in a step.")
        self._sentences = counter("sentences", "Sentences that the model has finished.", "model")
        self._tokens = counter("tokens", "Tokens encoded, and in best results.", "model", "side")
        self._restarts = counter("worker_restarts", "Workers that died or hung.", "model")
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
            meter = model.gate.queue.meter
            meter.on_step = self._step_recorder(model.name)
            meter.on_restart = self._restarts.labels(model.name).inc
            self._loads.labels(model.name).inc()

        for model in catalog.models:
            if not model.gate.queue.meter.on_step:
                attach(model)
        if catalog.model_cache:
            catalog.model_cache.on_load = attach

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("wordferry_ready", "1 while it is ready.", self._is_ready())
        if self.catalog is None:
            return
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

    def _step_recorder(self, model: str) -> Callable[[Step], None]:
        waits, seconds = self._queue_seconds.labels(model), self._step_seconds.labels(model)
        rows, sentences = self._batch_rows.labels(model), self._sentences.labels(model)
        source, target = (self._tokens.labels(model, side) for side in ("source", "target"))

        def record(step: Step) -> None:
            if step.rows:
                seconds.observe(step.seconds)
                rows.observe(step.rows)
            for wait in step.waits:
                waits.observe(wait)
            if step.source_tokens:
                source.inc(step.source_tokens)
            if step.costs:
                target.inc(step.target_tokens)
                sentences.inc(len(step.costs))

        return record
