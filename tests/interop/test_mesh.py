"""Two replicas of t5-small behind a real Envoy. Clients do not retry; `--long` does more of it."""

import asyncio
import time

import deepl
import pytest
from grpc import StatusCode

from support.mesh import mesh
from support.probing import eventually, log_entries, metric
from support.traffic import traffic
from wordferry_client import AsyncClient, Client, ServerError

LONG = {"to": "de", "beam": 1, "min_length": 500, "max_length": 512, "raw": True}
DOCUMENTED = ["--threads", 1, "--max-wait", 1, "--drain-delay", 1]
FLAGS = [*DOCUMENTED, "--device", "cpu", "--metrics-port", 0, "--log-format", "json"]


@pytest.fixture(scope="module")
def proxied(t5_small):
    with mesh(t5_small, *FLAGS) as running:
        yield running


@pytest.fixture(scope="module")
def cramped(t5_small):
    """Its batches are small, so a few hundred calls overload it."""
    with mesh(t5_small, *FLAGS, "--max-rows", 32) as running:
        yield running


@pytest.fixture
def scale(request):
    """Rounds of a scenario, callers, and calls between its stages."""
    return (5, 48, 200) if request.config.getoption("--long") else (1, 12, 24)


def total(proxied, name, **labels):
    return sum(metric(replica, name, **labels) for replica in proxied.replicas)


def test_a_rolling_restart_loses_no_call_over_grpc_or_http(proxied, scale):
    rounds, callers, calls = scale
    with (
        traffic(proxied.address, callers=callers // 2) as flowing,
        traffic(proxied.url, callers=callers // 2) as over_http,
    ):
        for index in (0, 1) * rounds:
            eventually(lambda index=index: metric(proxied.replicas[index], "calls_in_flight"))
            proxied.replicas[index].process.terminate()
            assert proxied.replicas[index].process.wait(60) == 0
            proxied.start_again(index)
            flowing.flow(calls // 2)
            over_http.flow(calls // 2)
    counts = f"{len(flowing.samples):,} gRPC and {len(over_http.samples):,} HTTP calls"
    print(f"\nRolling restarts: {2 * rounds} replicas, {counts}.")
    assert flowing.failures == over_http.failures == []


def test_a_translated_file_is_fetched_from_the_replica_that_made_it(proxied):
    translator = deepl.Translator("any", server_url=proxied.url)
    for _ in range(6):
        handle = translator.translate_document_upload("Yes.", target_lang="DE", filename="a.txt")
        eventually(lambda handle=handle: translator.translate_document_get_status(handle).done)
        assert translator.translate_document_download(handle).content == b"Ja."


def test_killing_a_replica_loses_no_unary_call(proxied, scale):
    rounds, callers, calls = scale
    retries = proxied.stat("upstream_rq_retry_success")
    with traffic(proxied.address, {"unary": 3, "align": 1}, callers) as flowing:
        for index in (turn % 2 for turn in range(rounds)):
            eventually(lambda index=index: metric(proxied.replicas[index], "calls_in_flight") > 1)
            proxied.replicas[index].process.kill()
            flowing.flow(calls)
            proxied.start_again(index)
            flowing.flow(calls)
    saved = proxied.stat("upstream_rq_retry_success") - retries
    print(f"\nKills: {rounds}, {len(flowing.samples):,} calls, {saved} of them retried.")
    assert flowing.failures == []
    assert saved > 0


def test_a_replica_that_has_just_come_back_can_take_over(proxied, scale):
    with traffic(proxied.address, {"unary": 1}, callers=12) as flowing:
        for index in (0, 1, 0) * scale[0]:
            proxied.replicas[index].process.kill()
            proxied.replicas[index].process.wait()
            proxied.start_again(index)
    assert flowing.failures == []


def test_a_stream_passes_piece_by_piece_and_so_does_its_cancellation(proxied):
    with Client(proxied.address, retries=0) as client:
        text = "The house is wonderful. The dog runs."
        pieces = [
            message.piece
            for message in client.translate_stream(text, to="de", beam=1, verify=False)
        ]
        assert len(pieces) > 2
        assert "".join(pieces) == client.translate(text, to="de", beam=1).text

        eventually(lambda: total(proxied, "calls_in_flight") == 0)
        cancelled = total(proxied, "calls_total", method="StreamTranslate", status="CANCELLED")
        stream = client.translate_stream("The dog runs.\n" * 20, **LONG)
        next(stream)
        assert total(proxied, "running_rows") > 0
        stream.close()
    eventually(lambda: total(proxied, "running_rows") == 0)
    assert total(proxied, "calls_total", method="StreamTranslate", status="CANCELLED") > cancelled


def test_a_deadline_and_a_request_id_reach_the_replica(proxied):
    with (
        Client(proxied.address, retries=0, metadata={"x-request-id": "late"}) as client,
        pytest.raises(ServerError) as failure,
    ):
        client.translate_batch(["The dog runs."] * 100, timeout=0.5, **LONG)
    assert failure.value.code == StatusCode.DEADLINE_EXCEEDED

    def logged():
        entries = [entry for replica in proxied.replicas for entry in log_entries(replica)]
        return [entry["status"] for entry in entries if entry.get("request_id") == "late"]

    assert eventually(logged) == ["DEADLINE_EXCEEDED"]


def test_an_error_keeps_its_details_and_is_not_retried(proxied):
    retries = proxied.stat("upstream_rq_retry")
    with Client(proxied.address, retries=0) as client, pytest.raises(ServerError) as failure:
        client.translate("Hello.", to="hi")
    assert failure.value.reason == "UNKNOWN_LANGUAGE_PAIR"
    assert proxied.stat("upstream_rq_retry") == retries


def test_what_an_overloaded_replica_refuses_goes_to_the_other(cramped):
    async def scenario():
        busy = cramped.replicas[0]
        async with AsyncClient(busy.address, retries=0) as direct:
            hogs = []
            while not metric(busy, "calls_total", status="UNAVAILABLE"):
                hogs += [asyncio.create_task(direct.translate("Go.", **LONG)) for _ in range(150)]
                await asyncio.sleep(0.1)
            await asyncio.sleep(1)  # the first in line has now waited for --max-wait
            refused = metric(busy, "calls_total", status="UNAVAILABLE")
            async with AsyncClient(cramped.address, retries=0) as client:
                for _ in range(15):
                    assert (await client.translate("Yes.", to="de", beam=1, timeout=20)).text
                    assert [m async for m in client.translate_stream("Yes.", to="de", timeout=20)]
            assert metric(busy, "calls_total", status="UNAVAILABLE") > refused
        await asyncio.gather(*hogs, return_exceptions=True)

    asyncio.run(scenario())


def test_overload_ejects_no_replica_and_is_not_multiplied_by_retries(cramped, scale):
    ejections = cramped.stat("outlier_detection.ejections_enforced_total")
    slow = {"min_length": 100, "max_length": 112, "raw": True}  # a fast CPU keeps up with less
    with traffic(cramped.address, {"unary": 1}, callers=300, **slow) as flowing:
        eventually(lambda: len(flowing.failures) > 600)  # the first wave comes before any pushback
        retries, refused = cramped.stat("upstream_rq_retry"), len(flowing.failures)
        eventually(lambda: len(flowing.failures) > refused + 1000)
        before, until = len(flowing.samples), time.monotonic() + 2 * scale[0]
        eventually(
            lambda: time.monotonic() > until and any(not s.error for s in flowing.samples[before:])
        )
    assert {status for _, status, _ in flowing.failures} == {"UNAVAILABLE"}
    assert all("overloaded" in message for *_, message in flowing.failures)
    assert cramped.stat("outlier_detection.ejections_enforced_total") == ejections
    retries = cramped.stat("upstream_rq_retry") - retries
    assert retries < 1.5 * (len(flowing.failures) - refused)  # with no pushback, two for each
