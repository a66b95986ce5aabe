"""Overload, cancellation, starting and stopping, on a real server."""

import asyncio
import signal
import socket
import sys
from pathlib import Path

import pytest
from grpc import StatusCode

from support.processes import patched, serve, wordferry
from wordferry_client import AsyncClient, Client, ServerError

# 1,000 of these, one at a time, would keep the server busy for minutes.
SLOW = {"to": "de", "beam": 1, "min_length": 500, "max_length": 512, "raw": True}


@pytest.fixture(scope="module")
def narrow(bundle_of):
    flags = ["--max-rows", 1, "--max-queue", 1000, "--device", "cpu"]
    with serve(bundle_of("t5").folder, *flags) as server:
        yield server


async def refused_for_overload(client):
    """Asks for the whole queue, which is refused while anything else waits."""
    try:
        await client.translate_batch(["a"] * 1000, to="de", beam=1, max_length=1)
    except ServerError as error:
        failure = (error.code, error.reason)
    else:
        return False
    assert failure == (StatusCode.UNAVAILABLE, "OVERLOADED")
    return True


async def fill_the_queue(client, timeout):
    """Returns a slow call, once it is seen to keep others out."""
    while True:
        hog = asyncio.create_task(client.translate_batch(["a"] * 1000, timeout=timeout, **SLOW))
        await asyncio.wait([hog], timeout=0.5)
        if not hog.done() and await refused_for_overload(client) and not hog.done():
            return hog
        hog.cancel()  # the other call reached the queue first
        await asyncio.gather(hog, return_exceptions=True)


@pytest.mark.parametrize("ending", ["cancel", "deadline"])
def test_a_full_queue_refuses_calls_until_its_work_is_abandoned(narrow, ending):
    async def scenario():
        async with AsyncClient(narrow.address) as client, asyncio.timeout(60):
            hog = await fill_the_queue(client, timeout=5 if ending == "deadline" else None)
            if ending == "cancel":
                hog.cancel()
            [outcome] = await asyncio.gather(hog, return_exceptions=True)
            assert hog.cancelled() or outcome.code == StatusCode.DEADLINE_EXCEEDED
            # The server hears of the end a moment after the client does.
            for _ in range(100):
                if not await refused_for_overload(client):
                    return
                await asyncio.sleep(0.1)
            pytest.fail("The abandoned call still fills the queue.")

    asyncio.run(scenario())
    assert "Traceback" not in narrow.log.read_text()


def test_a_document_may_have_more_sentences_than_the_queue_holds(narrow):
    with Client(narrow.address) as client:
        result = client.translate("The dog runs.\n" * 1500, to="de", beam=1, max_length=2)
    assert len(result.sentences) == result.text.count("\n") == 1500


def test_a_sentence_that_can_never_fit_says_which_flag_to_raise(narrow):
    with (
        Client(narrow.address) as client,
        pytest.raises(ServerError, match="--max-rows") as failure,
    ):
        client.translate("a", to="de", beam=2)
    assert failure.value.code == StatusCode.RESOURCE_EXHAUSTED


def test_the_server_has_not_loaded_torch(narrow):
    libraries = Path(f"/proc/{narrow.process.pid}/maps").read_text()
    assert "onnxruntime" in libraries
    assert "torch" not in libraries


@pytest.mark.parametrize("system", ["darwin", "win32"])
def test_another_system_serves_with_our_operators_too(bundle_of, system):
    """Only our own modules are told that it is one. `make lint` checks their calls for Windows."""
    script = f"""
import asyncio, mmap, os, sys, types
import wordferry.engine.runners.fused.api, wordferry.serve.lifecycle, wordferry.service.loading
other = types.SimpleNamespace(**vars(sys) | {{"platform": "{system}"}})
for name, module in [*sys.modules.items()]:
    if name.startswith("wordferry") and hasattr(module, "sys"):
        module.sys = other
del os.sched_getaffinity, os.memfd_create, mmap.MADV_HUGEPAGE
if other.platform == "win32":
    asyncio.SelectorEventLoop.add_signal_handler = None
"""
    with (
        serve(bundle_of("t5").folder, "--device", "cpu", command=patched(script)) as server,
        Client(server.address) as client,
    ):
        assert client.translate("a cat", to="de", max_length=4).target_token_count
        assert "onnxruntime_pybind" not in Path(f"/proc/{server.process.pid}/maps").read_text()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_server_on_a_used_port_fails(narrow, bundle_of, host):
    port = narrow.address.rpartition(":")[2]
    done = wordferry("serve", bundle_of("t5").folder, "--port", port, "--host", host)
    assert done.returncode == 1
    assert f"Port {port} on {host} is already in use" in done.stderr


def test_no_other_program_can_share_the_servers_port(narrow):
    port = int(narrow.address.rpartition(":")[2])
    with pytest.raises(OSError, match="already in use"):
        socket.create_server(("127.0.0.1", port), reuse_port=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_lets_calls_in_flight_finish(t5_small, number):
    with serve(t5_small, "--device", "cpu") as server, Client(server.address) as client:
        stream = client.translate_stream("The dog runs.", to="de", beam=1, min_length=200, raw=True)
        next(stream)
        server.process.send_signal(number)
        assert list(stream)[-1].translation.target_token_count > 200
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log.read_text()


def test_flags_come_from_the_environment_unless_given(bundle_of):
    models = f"{bundle_of('t5').folder},{bundle_of('marian').folder}"
    env = {"WORDFERRY_MODELS": models, "WORDFERRY_PRECISION": "fp32", "WORDFERRY_PORT": 1}
    with serve(env=env) as server, Client(server.address) as client:
        assert [(m.name, m.precision) for m in client.list_models()] == [
            ("t5", "fp32"),
            ("marian", "fp32"),
        ]
    from_kubernetes = {"WORDFERRY_PORT": "tcp://127.0.0.1:50051"}
    done = wordferry("serve", env={"WORDFERRY_DEVICE": "tpu", **from_kubernetes})
    assert done.returncode == 2
    assert "cuda, cuda:N or cuda:all (from WORDFERRY_DEVICE)" in done.stderr


@pytest.mark.parametrize(
    ("module", "arguments", "advice"),
    [
        ("onnxruntime", ["serve", "--port", "0", "./bundle"], "cpu"),
        ("sentencepiece", ["translate", "--to", "de", "a"], "cpu,export"),
        ("numpy", ["align", "--method", "statistical", "--plot", "a.svg", "a ||| b"], "cpu,plot"),
        ("sacrebleu", ["evaluate", "--model", "./bundle", "--to", "de"], "cpu,evaluate"),
        ("torch", ["export", "any", "--out", "any"], "cpu,export"),
    ],
)
def test_all_the_extras_that_a_command_needs_are_named_at_once(
    module, arguments, advice, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    done = wordferry(*arguments, command=patched(f"import sys; sys.modules['{module}'] = None"))
    assert done.returncode == 1
    assert f'{sys.executable} -m pip install "wordferry[{advice}]"' in done.stderr
