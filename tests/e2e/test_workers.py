"""`--workers`: several engine processes behind one port."""

import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from support.bundles import with_broken_graph
from support.checkpoints import sentences
from support.probing import eventually, health, metric
from support.processes import COMMAND, patched, serve, wordferry
from support.traffic import traffic
from wordferry_client import Client, ServerError

FLAGS = ["--device", "cpu", "--metrics-port", 0]
SLOW = {"to": "de", "beam": 2, "min_length": 200, "max_length": 210}


@pytest.fixture(scope="module")
def pooled(bundle_of):
    with serve(bundle_of("t5").folder, *FLAGS, "--workers", 2, "--stall-timeout", 3) as server:
        yield server


def workers(server, count=2):
    eventually(lambda: metric(server, "workers") == count)
    return psutil.Process(server.process.pid).children()


def test_results_are_those_of_a_single_process(pooled, bundle_of):
    def results(server):
        with Client(server.address) as client:
            return [
                client.translate_batch(sentences(30), to="de", n_best=2, align=True),
                client.translate(
                    "the <b>red</b> dog", to="de", format="xml", glossary={"dog": "Hund"}
                ),
                client.score("the dog", "der Hund", to="de"),
                list(client.translate_stream("the old house. Peter runs", to="de"))[-1].translation,
            ]

    with serve(bundle_of("t5").folder, *FLAGS) as single:
        assert results(pooled) == results(single)


def test_one_call_on_one_connection_keeps_every_worker_busy(pooled):
    processes = workers(pooled)
    before = [process.cpu_times().user for process in processes]
    with Client(pooled.address) as client:
        client.translate_batch(["the dog"] * 60, **SLOW)
    spent = [p.cpu_times().user - start for p, start in zip(processes, before, strict=True)]
    assert min(spent) > 0.25 * sum(spent)


@pytest.mark.parametrize(
    ("number", "victims"), [(signal.SIGKILL, 1), (signal.SIGKILL, 2), (signal.SIGSTOP, 1)]
)
def test_a_dead_or_hung_worker_is_replaced_and_no_call_fails(pooled, number, victims):
    old, restarts = workers(pooled), metric(pooled, "worker_restarts_total")
    text = "\n".join(sentences(12))
    with Client(pooled.address, retries=0) as client, traffic(pooled.address) as flowing:
        stream = client.translate_stream(text, **SLOW)
        pieces = [next(stream).piece]
        for process in old[:victims]:
            process.send_signal(number)
        pieces += [message.piece for message in stream]
        assert "".join(pieces) == client.translate(text, **SLOW).text
        eventually(lambda: metric(pooled, "worker_restarts_total") == restarts + victims)
    assert flowing.failures == []
    assert len(set(workers(pooled)) - set(old)) == victims
    assert health(pooled.address, "liveness") == "SERVING"


def test_a_cancelled_call_frees_its_rows_in_every_worker(pooled):
    with Client(pooled.address) as client:
        stream = client.translate_stream("the dog\n" * 5000, **SLOW)
        next(stream)
        assert metric(pooled, "queue_sentences") > 0
        stream.close()
    eventually(lambda: metric(pooled, "running_rows") == metric(pooled, "queue_sentences") == 0, 10)


def test_a_sentence_that_kills_every_worker_fails_alone(pooled):
    with Client(pooled.address, retries=0) as client, ThreadPoolExecutor() as pool:
        call = pool.submit(client.translate_batch, ["a"] * 2000, **SLOW)
        for _ in range(3):
            processes = workers(pooled)
            eventually(lambda: call.done() or metric(pooled, "running_rows"))
            for process in processes:
                process.kill()
            eventually(lambda gone=processes: not any(p.is_running() for p in gone))
        assert "workers in a row died" in str(call.result(60)[-1])
        assert client.translate("a", to="de").sentences


def with_faulty_workers(switch, fault):
    """The command, whose workers run `fault` as they start if the file `switch` exists."""
    worker = f"""
import os, runpy, time
if os.path.exists({str(switch)!r}): {fault}
runpy.run_module("wordferry.engine.pool", run_name="__main__")
"""
    return patched(
        f"from wordferry.engine.pool import process; process._COMMAND[1:] = ['-c', {worker!r}]"
    )


@pytest.mark.parametrize(("precision", "count"), [("int8", 2), ("fp32", 2), ("fp32", 1)])
def test_a_bundle_that_is_written_over_changes_no_result(bundle_of, tmp_path, precision, count):
    folder = shutil.copytree(bundle_of("t5").folder, tmp_path / "t5")
    flags = [*FLAGS, "--workers", count, "--precision", precision]
    with serve(folder, *flags) as server, Client(server.address, retries=0) as client:
        expected = client.translate_batch(sentences(8), to="de")
        for path in filter(Path.is_file, folder.rglob("*")):
            path.write_bytes(b"\x55" * (path.stat().st_size // 2))
        assert client.translate_batch(sentences(8), to="de") == expected
        if count > 1:
            assert metric(server, "worker_restarts_total") == 0
            for process in workers(server):
                process.kill()
            assert client.translate_batch(sentences(8), to="de") == expected


def test_a_replacement_that_hangs_while_it_starts_is_replaced_too(bundle_of, tmp_path):
    command = with_faulty_workers(
        switch := tmp_path / "hang", "os.remove(os.environ['SWITCH']); time.sleep(600)"
    )
    flags = [*FLAGS, "--workers", 2, "--stall-timeout", 1]
    with serve(bundle_of("t5").folder, *flags, command=command, env={"SWITCH": switch}) as server:
        switch.touch()
        workers(server)[0].kill()
        eventually(lambda: "was not ready after" in server.log.read_text())
        assert len(workers(server)) == 2


def test_a_pool_that_cannot_be_refilled_is_not_live(bundle_of, tmp_path):
    command = with_faulty_workers(switch := tmp_path / "fail", "os._exit(7)")
    with (
        serve(bundle_of("t5").folder, *FLAGS, "--workers", 2, command=command) as server,
        Client(server.address, retries=0) as client,
    ):
        switch.touch()
        for process in workers(server):
            process.kill()
        with pytest.raises(ServerError) as failure:
            client.translate("a", to="de")
        assert failure.value.reason == "ENGINE_DOWN"
        eventually(lambda: health(server.address, "liveness") == "NOT_SERVING")
        eventually(lambda: "exited with code 7" in server.log.read_text())

        switch.unlink()
        eventually(lambda: health(server.address, "liveness") == "SERVING")
        assert client.translate("a", to="de").sentences

        orphans = psutil.Process(server.process.pid).children()
        server.process.kill()
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in orphans))


def test_a_signal_to_the_whole_group_still_drains(bundle_of):
    own_group = [
        sys.executable,
        "-c",
        "import os, sys; os.setsid(); os.execv(sys.argv[1], sys.argv[1:])",
    ]
    with (
        serve(
            bundle_of("t5").folder, *FLAGS, "--workers", 2, command=own_group + COMMAND
        ) as server,
        Client(server.address, retries=0) as client,
    ):
        processes = workers(server)
        stream = client.translate_stream("the dog\n" * 40, **SLOW)
        next(stream)
        os.killpg(server.process.pid, signal.SIGTERM)
        assert len(list(stream)[-1].translation.sentences) == 40
        assert server.process.wait(60) == 0
        assert "worker of" not in server.log.read_text()
    assert not any(process.is_running() for process in processes)


def test_a_bundle_that_workers_cannot_load_is_explained(bundle_of, tmp_path):
    folder = with_broken_graph(bundle_of("t5").folder, tmp_path / "t5")
    done = wordferry("serve", folder, "--port", 0, "--workers", 2, "--device", "cpu")
    assert done.returncode == 2
    assert f"Cannot load the bundle {folder}" in done.stderr
