"""OpenTelemetry spans that continue the caller's trace, set up by the standard variables."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.propagators.b3 import B3MultiFormat
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.propagators.textmap import TextMapPropagator
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from wordferry.base.errors import Code
from wordferry.service.calls import CallRecord, Recorder

logger = logging.getLogger(__name__)

_SERVERS_FAULT = ("DEADLINE_EXCEEDED", "INTERNAL", "UNAVAILABLE")


@contextmanager
def tracing() -> Iterator[Recorder]:
    """Spans are made when a call ends, from its record, so the engine knows nothing of them."""
    ours = Resource({"service.name": "wordferry", "service.version": version("wordferry")})
    resource = Resource.create().merge(ours).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("wordferry")
    propagator: TextMapPropagator = (
        propagate.get_global_textmap()
        if os.environ.get("OTEL_PROPAGATORS")
        else CompositePropagator([B3MultiFormat(), TraceContextTextMapPropagator()])  # last wins
    )
    try:
        yield lambda record: _record(tracer, propagator, record)
    finally:
        provider.shutdown()


def _record(tracer: trace.Tracer, propagator: TextMapPropagator, record: CallRecord) -> None:
    epoch = time.time_ns() - time.monotonic_ns()

    def stamp(moment: float) -> int:
        return epoch + int(moment * 1e9)

    caller, name = record.caller, f"{record.service}/{record.method}"
    parent = propagator.extract(record.headers)
    span = tracer.start_span(name, parent, trace.SpanKind.SERVER, start_time=stamp(record.began))
    record.trace_id = trace.format_trace_id(span.get_span_context().trace_id)
    if not span.is_recording():
        return
    span.set_attributes(
        {
            "rpc.system.name": record.protocol,
            "rpc.method": name,
            "rpc.response.status_code": record.status.name,
            "wordferry.request_id": caller.request_id,
            "wordferry.model": caller.model,
            "wordferry.source_tokens": caller.source_tokens,
            "wordferry.target_tokens": caller.target_tokens,
        }
    )
    if record.status != Code.OK:
        span.set_attribute("wordferry.reason", record.reason)
    if record.status.name in _SERVERS_FAULT:
        span.set_status(trace.StatusCode.ERROR, record.reason or record.status.name)
    if math.isfinite(caller.started):
        inside = trace.set_span_in_context(span)
        for stage, start, end in (
            ("queue", caller.queued, caller.started),
            ("decode", caller.started, caller.finished),
        ):
            tracer.start_span(stage, inside, start_time=stamp(start)).end(stamp(end))
    span.end(stamp(record.began + record.seconds))
