"""Readiness, liveness and draining, as an orchestrator sees them."""

import signal
import socket

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support.probing import eventually, free_port, health, probe_address
from support.processes import patched, serve, starting, wordferry
from wordferry_client import Client, ServerError

SERVICES = ["", "readiness", "wordferry.v1.TranslationService", "wordferry.v1.AlignmentService"]

# Each step waits while the file `hang` exists, and fails while `fail` does.
FAULTY = """
import os, time
from wordferry.engine.runners.fused.runner import FusedRunner as Runner
def step(self, real=Runner.step):
    while os.path.exists("{0}/hang"): time.sleep(0.01)
    if os.path.exists("{0}/fail"): raise RuntimeError("The device is lost.")
    return real(self)
Runner.step = step
"""


@pytest.fixture
def flags(bundle_of):
    return [bundle_of("t5").folder, "--device", "cpu", "--health-port", 0]


def test_it_is_live_while_it_warms_up_and_ready_only_afterwards(flags, tmp_path):
    (tmp_path / "hang").touch()
    with starting(*flags, command=patched(FAULTY.format(tmp_path))) as server:
        probes = probe_address(server.log)
        assert health(probes, "liveness") == "SERVING"
        assert {health(probes, service) for service in SERVICES} == {"NOT_SERVING"}
        (tmp_path / "hang").unlink()
        eventually(lambda: health(probes) == "SERVING")
        assert {health(probes, service) for service in SERVICES} == {"SERVING"}
        assert health(probes, "wordferry.v1.Nothing") == "NOT_FOUND"
        with Client(probes) as client, pytest.raises(ServerError) as failure:
            client.list_models()
        assert failure.value.code == grpc.StatusCode.UNIMPLEMENTED


def test_liveness_fails_while_the_engine_hangs_and_once_it_has_died(flags, tmp_path):
    def refusal():
        with pytest.raises(ServerError) as failure:
            client.translate("a", to="de", timeout=0.5)
        return failure.value.code.name, failure.value.reason

    with (
        serve(*flags, "--stall-timeout", 1, command=patched(FAULTY.format(tmp_path))) as server,
        Client(server.address, retries=0) as client,
    ):
        probes = probe_address(server.log)
        (tmp_path / "hang").touch()
        assert refusal()[0] == "DEADLINE_EXCEEDED"
        eventually(lambda: health(probes, "liveness") == "NOT_SERVING")
        assert health(probes) == "NOT_SERVING"
        assert refusal() == ("UNAVAILABLE", "ENGINE_DOWN")

        (tmp_path / "hang").unlink()
        eventually(lambda: health(probes, "liveness") == "SERVING")
        assert client.translate("a", to="de").sentences

        (tmp_path / "fail").touch()
        assert refusal() == ("UNAVAILABLE", "ENGINE_DOWN")
        (tmp_path / "fail").unlink()
        assert health(probes, "liveness") == "NOT_SERVING"
        assert "The device is lost." in server.log.read_text()


def test_a_draining_server_is_not_ready_but_finishes_its_calls(flags, tmp_path):
    with (
        serve(*flags, "--drain-delay", 2, command=patched(FAULTY.format(tmp_path))) as server,
        Client(server.address, retries=0) as client,
        grpc.insecure_channel(server.address) as channel,
    ):
        probes = probe_address(server.log)
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        stream = client.translate_stream("a.\n" * 3000, to="de", beam=1, max_length=2)
        next(stream)
        (tmp_path / "hang").touch()
        server.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert client.list_models()  # for callers that have not heard yet

        with pytest.raises(grpc.RpcError, match="shutting down"):  # it does not hold the server
            next(watch)
        assert (health(probes), health(probes, "liveness")) == ("NOT_SERVING", "SERVING")
        assert health(server.address) == "UNAVAILABLE"
        (tmp_path / "hang").unlink()
        assert len(list(stream)[-1].translation.sentences) == 3000
        assert server.process.wait(60) == 0


def test_a_call_that_outlasts_the_drain_can_be_retried(flags):
    slow = {"to": "de", "beam": 1, "min_length": 500, "max_length": 512}
    with (
        serve(*flags, "--drain-timeout", 0.1, "--max-rows", 1, "--log-calls", "all") as server,
        Client(server.address) as client,
    ):
        stream = client.translate_stream("The dog runs.\n" * 1000, **slow)
        next(stream)
        server.process.terminate()
        with pytest.raises(ServerError) as failure:
            list(stream)
        assert failure.value.code == grpc.StatusCode.UNAVAILABLE
        assert failure.value.reason == "SHUTTING_DOWN"
        assert server.process.wait(60) == 0
        assert "StreamTranslate SHUTTING_DOWN" in server.log.read_text()


def test_the_health_port_tells_a_watcher_of_the_end(bundle_of):
    with (
        serve(bundle_of("t5").folder, "--health-port", 0) as server,
        grpc.insecure_channel(probe_address(server.log)) as channel,
    ):
        watch = health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest())
        assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
        server.process.terminate()
        assert next(watch).status == health_pb2.HealthCheckResponse.NOT_SERVING
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_a_first_export_ends_both(tmp_path, number):
    with starting("google-t5/t5-small", env={"WORDFERRY_CACHE": tmp_path}) as server:
        [export] = eventually(psutil.Process(server.process.pid).children)
        server.process.send_signal(number)
        assert server.process.wait(60) == 0
        assert not export.is_running()


def test_a_server_with_only_an_aligner_does_not_claim_to_translate(toy_aligner):
    with serve(toy_aligner) as server:
        statuses = [health(server.address, service) for service in SERVICES]
    assert statuses == ["SERVING", "SERVING", "NOT_SERVING", "SERVING"]


@pytest.mark.parametrize("flag", ["--health-port", "--metrics-port"])
def test_a_used_port_is_named_by_its_flag(flags, flag):
    with socket.create_server(("127.0.0.1", port := free_port()), reuse_port=True):
        done = wordferry("serve", *flags, "--port", 0, flag, port)
    assert done.returncode == 1
    assert f"Port {port} on 127.0.0.1 is already in use" in done.stderr
    assert flag in done.stderr
