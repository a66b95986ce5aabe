"""What becomes of the calls in flight when a server stops or hangs."""

import asyncio
import signal
import time

import pytest

from support.probing import eventually, metric
from support.processes import in_workers, patched, serve
from wordferry_client import AsyncClient, Client, ServerError

LENGTH = {"to": "de", "beam": 1, "min_length": 19, "max_length": 20}
# A step takes 20 ms on any machine, so with 16 rows a call of 10 sentences takes a quarter second.
STEADY = """
import time
from wordferry.engine.runners.fused.runner import FusedRunner
step = FusedRunner.step
def steady(self):
    began, crowded = time.monotonic(), step(self)
    time.sleep(max(0, began + 0.02 - time.monotonic()))
    return crowded
FusedRunner.step = steady
"""
HANGS = """
import time
from wordferry.engine.loop import Engine
step = Engine._take_steps
def hang(self):
    if any(s.job.max_length == 77 for s in self._sentences.values()): time.sleep(3)
    step(self)
Engine._take_steps = hang
"""


@pytest.fixture(scope="module")
def flags(bundle_of):
    return [bundle_of("t5").folder, "--device", "cpu", "--threads", 1, "--metrics-port", 0]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_drain_finishes_what_it_can_and_hands_back_the_rest_early(flags, workers):
    async def call(client):
        try:
            await client.translate_batch(["the dog"] * 10, raw=True, **LENGTH)
        except ServerError as error:
            return error.reason, time.monotonic()
        return "OK", time.monotonic()

    async def scenario(server):
        async with AsyncClient(server.address, retries=0) as client:
            calls = [asyncio.create_task(call(client)) for _ in range(200)]
            await asyncio.to_thread(eventually, lambda: metric(server, "calls_in_flight") > 190)
            await asyncio.sleep(0.5)
            server.process.terminate()
            return time.monotonic(), await asyncio.gather(*calls)

    limits = ["--workers", workers, "--max-rows", 16, "--drain-timeout", 6, "--max-wait", 1000]
    with serve(*flags, *limits, command=patched(STEADY + in_workers(STEADY))) as server:
        stopped, endings = asyncio.run(scenario(server))
    assert {reason for reason, _ in endings} == {"OK", "SHUTTING_DOWN"}
    assert sum(reason == "OK" for reason, _ in endings) >= 15 * workers  # of 24 that fit each
    assert sum(reason != "OK" and at < stopped + 3 for reason, at in endings) >= 200 - 50 * workers


def test_calls_that_wait_for_a_hung_engine_are_sent_elsewhere(flags):
    with (
        serve(*flags, "--stall-timeout", 1, command=patched(HANGS)) as server,
        Client(server.address, retries=0) as client,
        pytest.raises(ServerError) as failure,
    ):
        client.translate("the dog", to="de", max_length=77, timeout=30)
    assert failure.value.reason == "ENGINE_DOWN"


def test_the_client_leaves_a_replica_that_has_frozen(flags):
    with serve(*flags) as frozen, serve(*flags) as healthy:
        both = [frozen.address, healthy.address]
        with Client(both) as patient, Client(both) as hasty:
            for client in (patient, hasty) * 2:
                client.list_models()
            frozen.process.send_signal(signal.SIGSTOP)
            try:
                failures = 0
                for _ in range(10):
                    try:
                        hasty.list_models(timeout=1)
                    except ServerError:
                        failures += 1
                assert failures == 1
                assert all(patient.list_models(timeout=60) for _ in range(10))
            finally:
                frozen.process.send_signal(signal.SIGCONT)
