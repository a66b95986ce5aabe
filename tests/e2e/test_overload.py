"""More calls than a real server can take, and calls that go wrong in every way."""

import asyncio
import statistics

import pytest

from support.probing import eventually, metric
from support.processes import patched, serve
from support.soak import soak
from support.traffic import traffic
from wordferry_client import AsyncClient, Client, ServerError

# What gRPC raises if a caller goes in the instant before its status: 1 in 10,000 calls of a soak.
GONE = """
from grpc._cython.cygrpc import ExecuteBatchError
from wordferry.serve.grpc import registry
async def abort(*_):
    raise ExecuteBatchError("Failed grpc_call_start_batch")
registry.abort = abort
"""


def test_overload_is_refused_and_ends_with_the_load(bundle_of):
    flags = ["--max-rows", 2, "--max-wait", 0.1, "--metrics-port", 0, "--device", "cpu"]
    with serve(bundle_of("t5").folder, *flags) as server:
        with traffic(server.address, callers=100, min_length=100) as flowing:
            eventually(
                lambda: {kind for kind, *_ in flowing.failures} == {"unary", "stream", "align"}
            )
            eventually(lambda: metric(server, "queue_sentences") < 30)  # the burst was taken whole
            readings = []
            for _ in range(15):
                flowing.flow(50)
                readings.append(metric(server, "queue_sentences"))
        assert statistics.median(readings) < 30, readings  # it stays short, with 100 callers
        assert {sample.error.reason for sample in flowing.samples if sample.error} == {"OVERLOADED"}
        assert not any(sample.first_piece for sample in flowing.samples if sample.error)
        with traffic(server.address, callers=1) as flowing:
            flowing.flow(20)
        assert flowing.failures == []


def test_a_burst_of_thousands_is_taken_whole(bundle_of):
    async def burst():
        async with AsyncClient(server.address, retries=0) as client:
            calls = (client.translate("a", to="de", beam=1, max_length=8) for _ in range(4000))
            return await asyncio.gather(*calls)

    with serve(bundle_of("t5").folder, "--device", "cpu") as server:
        assert len({result.text for result in asyncio.run(burst())}) == 1


@pytest.mark.parametrize("workers", [1, 2])
def test_nothing_is_left_of_calls_that_go_wrong(bundle_of, workers):
    flags = ["--metrics-port", 0, "--device", "cpu", "--workers", workers]
    with serve(bundle_of("t5").folder, *flags) as server:
        endings = asyncio.run(soak(server.address, 1000, seed=workers))
        assert set(endings) >= {"OK", "cancelled", "unread", "DEADLINE_EXCEEDED", "NOT_FOUND"}
        assert not {"INTERNAL", "UNKNOWN"} & set(endings)
        gauges = ("running_rows", "queue_sentences", "cache_used_ratio", "calls_in_flight")
        eventually(lambda: not any(metric(server, name) for name in gauges), patience=10)
        assert "Traceback" not in server.log.read_text()


def test_a_caller_that_goes_as_its_status_is_sent_is_no_fault(bundle_of):
    with serve(bundle_of("t5").folder, "--device", "cpu", command=patched(GONE)) as server:
        with Client(server.address, retries=0) as client:
            with pytest.raises(ServerError) as failure:
                client.translate("a", to="hi", timeout=1)
            assert failure.value.reason != "UNKNOWN_LANGUAGE_PAIR"
            client.translate("a", to="de", max_length=4)
        assert "ExecuteBatchError" not in server.log.read_text()
