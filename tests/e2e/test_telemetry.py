"""Metrics, logs and traces, as their collectors get them."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from support.probing import eventually, log_entries, metric
from support.processes import in_workers, patched, serve, wordferry
from wordferry_client import Client, ServerError

SECRET = "Zebrafinch"
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

# A bug whose exception quotes the text.
BUGGY = """
from wordferry.service import service as translator
def score_pair(route, source, target): raise KeyError(source)
translator.score_pair = score_pair
"""


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.exports = []

    def Export(self, request, context):
        self.exports += request.resource_spans
        return trace_service_pb2.ExportTraceServiceResponse()

    def spans(self, trace):
        every = (s for export in self.exports for scope in export.scope_spans for s in scope.spans)
        return {span.name: span for span in every if span.trace_id.hex() == trace}


@pytest.fixture(scope="module")
def collector():
    server, collector = grpc.server(ThreadPoolExecutor(1)), Collector()
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    collector.port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    yield collector
    server.stop(None)


@pytest.fixture(scope="module", params=[1, 2], ids=["one worker", "two workers"])
def observed(request, bundle_of, collector):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{collector.port}",
        "OTEL_SERVICE_NAME": "translation",
        "OTEL_BSP_SCHEDULE_DELAY": 20,
    }
    collector.exports.clear()
    flags = ["--metrics-port", 0, "--log-format", "json", "--workers", request.param]
    with serve(
        bundle_of("t5").folder, *flags, env=env, command=patched(BUGGY + in_workers(BUGGY))
    ) as server:
        yield server


def entry_of(server, request_id):
    def find():
        return [
            e for e in log_entries(server) if e.get("request_id") == request_id and "status" in e
        ]

    [entry] = eventually(find)
    return entry


def test_metrics_count_what_the_answers_say(observed):
    with Client(observed.address) as client:
        results = client.translate_batch(["the dog", "a red train"], to="de", beam=3, raw=True)
        with suppress(ServerError):
            client.translate("a", to="hi")
    eventually(lambda: metric(observed, "sentences_total", model="t5") == 2)
    for side in ("source", "target"):
        tokens = sum(getattr(result, f"{side}_token_count") for result in results)
        assert metric(observed, "tokens_total", side=side) == tokens
    assert metric(observed, "calls_total", method="BatchTranslate", status="OK") == 1
    assert metric(observed, "calls_total", method="Translate", status="NOT_FOUND") == 1
    assert metric(observed, "call_seconds_count") == 1
    assert metric(observed, "queue_seconds_count") == 2
    steps = metric(observed, "step_seconds_count")
    assert steps == metric(observed, "batch_rows_count") >= results[0].target_token_count
    assert steps < metric(observed, "batch_rows_sum") <= 6 * steps
    assert (metric(observed, "ready"), metric(observed, "calls_in_flight")) == (1, 0)


def test_gauges_rise_with_a_call_and_fall_after_it(observed):
    gauges = ("queue_sentences", "running_sentences", "running_rows", "cache_used_ratio")
    with Client(observed.address) as client:
        stream = client.translate_stream("the dog\n" * 3000, to="de", min_length=99)
        next(stream)
        assert all(metric(observed, name) > 0 for name in gauges)
        assert metric(observed, "cache_used_ratio") <= 1
        stream.close()
    eventually(lambda: not any(metric(observed, name) for name in gauges))


def test_the_log_has_each_calls_id_and_none_of_its_text(observed, collector):
    with Client(observed.address, metadata={"X-Request-Id": 'mine "1"'}) as client:
        result = client.translate(SECRET, to="de", glossary={SECRET: SECRET})
    entry = entry_of(observed, 'mine "1"')
    assert (entry["method"], entry["status"], entry["model"]) == ("Translate", "OK", "t5")
    assert entry["target_tokens"] >= result.target_token_count
    assert 0 <= entry["queue_seconds"] < entry["seconds"]

    with Client(observed.address) as client:
        for reason, call in {
            "INVALID_MARKUP": lambda: client.translate(f"<{SECRET}>", to="de", format="xml"),
            "UNKNOWN_MODEL": lambda: client.translate("a", to="de", model=SECRET),
            "INTERNAL": lambda: client.score(SECRET, SECRET, to="de"),
        }.items():
            with pytest.raises(ServerError) as failure:
                call()
            entry = entry_of(observed, failure.value.request_id)
            assert entry["reason"] == reason
    [crash] = [e for e in log_entries(observed) if "exception" in e]
    assert (crash["request_id"], crash["exception"][-8:]) == (entry["request_id"], "KeyError")
    assert eventually(lambda: collector.spans(entry["trace_id"]))
    assert SECRET not in observed.log.read_text() + str(collector.exports)


@pytest.mark.parametrize(
    "headers",
    [
        {"traceparent": f"00-{TRACE}-{PARENT}-01"},
        {"x-b3-traceid": TRACE, "x-b3-spanid": PARENT, "x-b3-sampled": "1"},
        {"b3": f"{TRACE}-{PARENT}-1"},
    ],
    ids=["w3c", "b3", "b3 in one header"],
)
def test_a_trace_continues_the_callers(observed, collector, headers):
    collector.exports.clear()
    with Client(observed.address, metadata=headers) as client:
        client.translate("the dog", to="de")
    eventually(lambda: len(collector.spans(TRACE)) == 3)
    spans = collector.spans(TRACE)
    call, queue, decode = (
        spans[n] for n in ("wordferry.v1.TranslationService/Translate", "queue", "decode")
    )
    assert call.parent_span_id.hex() == PARENT
    assert queue.parent_span_id == decode.parent_span_id == call.span_id
    assert call.start_time_unix_nano < queue.start_time_unix_nano < queue.end_time_unix_nano
    assert decode.start_time_unix_nano < decode.end_time_unix_nano < call.end_time_unix_nano
    resource = {a.key: a.value.string_value for a in collector.exports[0].resource.attributes}
    assert resource["service.name"] == "translation"


def test_a_trace_that_the_mesh_did_not_sample_is_not_sent(observed, collector):
    unsampled, later = "1" * 32, "2" * 32
    collector.exports.clear()
    for trace, flags in ((unsampled, "00"), (later, "01")):
        headers = {"traceparent": f"00-{trace}-{PARENT}-{flags}", "x-request-id": trace}
        with Client(observed.address, metadata=headers) as client:
            client.list_models()
    eventually(lambda: collector.spans(later))
    assert not collector.spans(unsampled)
    assert entry_of(observed, unsampled)["trace_id"] == unsampled


def test_a_failure_to_start_is_json_too():
    done = wordferry("serve", "./nowhere", "--port", 0, "--log-format", "json")
    last = [json.loads(line) for line in done.stderr.splitlines()][-1]
    assert (done.returncode, last["level"]) == (2, "error")
    assert "nowhere does not exist" in last["message"]
