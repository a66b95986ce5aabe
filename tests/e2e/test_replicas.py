"""The Python clients in front of several replicas."""

import asyncio
from collections import Counter

import pytest
from grpc import StatusCode
from hypothesis import given
from hypothesis import strategies as st

from support.probing import eventually, free_port, metric
from support.processes import patched, serve
from support.traffic import traffic
from wordferry_client import AsyncClient, Client, RetryPolicy, ServerError
from wordferry_client._replicas import Replicas

QUICK = RetryPolicy(backoff=0.001)

ALWAYS_FULL = """
from wordferry.models.gate import Gate, OverloadedError
from wordferry.base.caller import current_caller
def check(*_):
    if current_caller().request_id: raise OverloadedError("it is a test")
Gate.admit = check
"""


@pytest.fixture(scope="module")
def flags(bundle_of):
    return [bundle_of("t5").folder, "--device", "cpu", "--threads", 1, "--metrics-port", 0]


@pytest.fixture(scope="module")
def healthy(flags):
    with serve(*flags) as server:
        yield server


@pytest.fixture(scope="module")
def full(flags):
    with serve(*flags, command=patched(ALWAYS_FULL)) as server:
        yield server


def tries_at(server, client, calls, to="de", **options):
    before = metric(server, "calls_total")
    for _ in range(calls):
        with pytest.raises(ServerError):
            client.translate("a", to=to, **options)
    return metric(server, "calls_total") - before


def test_replicas_take_turns_and_one_that_stops_or_dies_loses_no_call(flags, healthy):
    port = free_port()
    addresses = f"{healthy.address}, 127.0.0.1:{port}"
    with serve(*flags, "--port", port) as other, Client(addresses) as client:
        for _ in range(10):
            client.list_models()
        assert metric(other, "calls_total") == 5
    with traffic(addresses, {"unary": 1, "align": 1}, retries=3) as flowing:
        for ending in ("terminate", "kill"):
            with serve(*flags, "--port", port) as other:
                eventually(lambda other=other: metric(other, "calls_total") > 20)
                getattr(other.process, ending)()
            flowing.flow(20)
    assert flowing.failures == []


def test_a_refused_call_or_stream_goes_to_the_next_replica(healthy, full):
    async def in_asyncio():
        async with AsyncClient([full.address, healthy.address]) as client:
            streams = [[m async for m in client.translate_stream("a", to="de")] for _ in range(2)]
            texts = [(await client.translate("a", to="de")).text for _ in range(2)]
            return texts + [stream[-1].translation.text for stream in streams]

    with Client([full.address, healthy.address]) as client:
        streams = [list(client.translate_stream("a", to="de")) for _ in range(2)]
        texts = [client.translate("a", to="de").text for _ in range(2)]
    texts += [stream[-1].translation.text for stream in streams] + asyncio.run(in_asyncio())
    assert len(set(texts)) == 1
    assert metric(full, "calls_total", method="StreamTranslate", status="UNAVAILABLE") == 2


def test_retries_are_limited_for_a_call_and_budgeted_for_a_client(full):
    with Client(full.address, retries=QUICK) as client:
        assert tries_at(full, client, 1) == 4
        assert tries_at(full, client, 99) == pytest.approx(99 + 10 - 3 + 100 * 0.2, abs=1)


def test_nothing_is_retried_if_retries_are_off_or_pointless(healthy, full):
    with Client(full.address, retries=0) as client:
        assert tries_at(full, client, 3) == 3
    with Client(full.address, retries=RetryPolicy(backoff=600, max_backoff=600)) as client:
        assert tries_at(full, client, 1, timeout=60) == 1
    with Client(healthy.address) as client:
        assert tries_at(healthy, client, 1, to="hi") == 1


def test_a_stream_that_has_begun_is_not_repeated(flags, healthy):
    with serve(*flags) as doomed, Client([doomed.address, healthy.address]) as client:
        while not metric(doomed, "calls_in_flight"):
            stream = client.translate_stream("the dog\n" * 5000, to="de", min_length=200)
            next(stream)
        doomed.process.kill()
        with pytest.raises(ServerError) as failure:
            list(stream)
    assert failure.value.code == StatusCode.UNAVAILABLE


def test_a_cancelled_call_moves_on_unless_its_client_has_closed():
    replicas, error = Replicas(range(2), 3), ServerError(StatusCode.CANCELLED, "", "CANCELLED")
    tries = replicas.begin(None)
    first = tries.connection
    assert (tries.pause_after(error), tries.connection) == (0, 1 - first)
    replicas.closed = True
    with pytest.raises(ServerError):
        tries.pause_after(error)


@given(st.integers(1, 5), st.integers(0, 6), st.sampled_from(["OVERLOADED", ""]))
def test_each_replica_is_tried_before_a_pause_and_pauses_grow(count, limit, reason):
    policy = RetryPolicy(limit=limit, backoff=1, max_backoff=4)
    tries = Replicas(range(count), policy).begin(None)
    error, asked, pauses = ServerError(StatusCode.UNAVAILABLE, reason, ""), [], []
    while True:
        asked.append(tries.connection)
        try:
            pauses.append(tries.pause_after(error))
        except ServerError:
            break
    assert len(pauses) == limit + (count - 1 if limit and not reason else 0)
    assert max(Counter(asked[:count]).values()) == 1
    for failures, pause in enumerate(pauses, 1):
        longest = min(2 ** (failures // count - 1), 4) if failures >= count else 0
        assert longest / 2 <= pause <= longest


@pytest.mark.parametrize(
    ("change", "reason"),
    [("b'x'", ""), ("details(code, reason, 'As it was before a proxy.', field)", "OVERLOADED")],
)
def test_a_status_counts_even_if_its_details_do_not_fit_it(flags, change, reason):
    script = f"""{ALWAYS_FULL}
from wordferry.serve.protocol import status
details = status._details
status._refusal_details = lambda code, reason, message, field: {change}
"""
    with (
        serve(*flags, command=patched(script)) as server,
        Client(server.address, retries=0) as client,
        pytest.raises(ServerError, match="overloaded") as failure,
    ):
        client.translate("a", to="de")
    assert (failure.value.code, failure.value.reason) == (StatusCode.UNAVAILABLE, reason)


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="at least one address"):
        Client([])
    with pytest.raises(ValueError, match="limit is -1"):
        Client(retries=-1)
