"""`--workers`: several processes that each translate, behind one port."""

import json
import os
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from urllib.request import Request, urlopen

import psutil
import pytest

from support.bundles import with_broken_graph
from support.checkpoints import sentences
from support.probing import eventually, health, metric
from support.processes import COMMAND, in_workers, patched, serve, wordferry
from support.traffic import traffic
from wordferry import Translator
from wordferry_client import Client, ModelState, ServerError

FLAGS = ["--device", "cpu", "--metrics-port", 0]
SLOW = {"to": "de", "beam": 2, "min_length": 200, "max_length": 210}


@pytest.fixture(scope="module")
def pooled(bundle_of):
    flags = ["--workers", 2, "--stall-timeout", 3, "--http-port", 0]
    with serve(bundle_of("t5").folder, *FLAGS, *flags) as server:
        yield server


def workers(server, count=2):
    eventually(lambda: metric(server, "workers") == count)
    return psutil.Process(server.process.pid).children()


def test_results_are_those_of_a_single_process(pooled, bundle_of):
    many = sentences(60)
    page = "".join(f"<p><b>The</b> {each} {{n, plural, other {{# dog}}}}</p>" for each in many)
    catalogue = json.dumps(dict(enumerate(many))).encode()

    def results(server):
        with Client(server.address) as client:
            terms, text = {"dog": "Hund"}, "\n".join([*many, "12", "“The dog.”"])
            stream = [*client.translate_stream(text, to="de")]
            libre = json.dumps({"q": many, "source": "en", "target": "de"}).encode()
            asked = Request(f"{server.url}/translate", libre, {"Content-Type": "application/json"})
            with urlopen(asked) as answer:
                return [
                    client.translate_batch(many, to="de", n_best=2, align=True),
                    client.translate_batch([text, "a <b", *many[:9]], to="de", format="xml"),
                    client.translate(page, to="de", format="html", glossary=terms),
                    client.translate(text, to="de", source_language="auto", align=True),
                    client.score("the dog", "der Hund", to="de"),
                    client.detect_batch(many),
                    client.align_batch([*zip(many, many[::-1], strict=True)], to="de"),
                    ("".join(each.piece for each in stream), stream[-1].translation),
                    client.translate_file(catalogue, name="en.json", to="de"),
                    client.list_models(),
                    json.load(answer),
                ]

    with serve(bundle_of("t5").folder, *FLAGS, "--workers", 1, "--http-port", 0) as single:
        for own, expected in zip(results(pooled), results(single), strict=True):
            assert repr(own) == repr(expected)


@pytest.mark.parametrize("kind", ["batch", "text", "file"])
def test_one_call_keeps_every_worker_busy_and_not_the_front(pooled, kind):
    processes = [*workers(pooled), psutil.Process(pooled.process.pid)]
    lines, before = [f"the dog {n}" for n in range(200)], [p.cpu_times().user for p in processes]
    with Client(pooled.address) as client:
        if kind == "batch":
            client.translate_batch(lines, **SLOW)
        elif kind == "text":
            client.translate("\n\n".join(lines), **SLOW)
        else:
            entries = {n: f"{line} " * 12 for n, line in enumerate(lines)}
            client.translate_file(json.dumps(entries).encode(), name="a.json", to="de")
    *spent, front = (p.cpu_times().user - start for p, start in zip(processes, before, strict=True))
    assert min(spent) > 0.25 * sum(spent) > 2 * front


def test_a_refused_part_fails_the_whole_batch_and_frees_the_others(pooled):
    with Client(pooled.address) as client, pytest.raises(ServerError, match="beam_size is 99"):
        client.translate_batch(sentences(60), to="de", beam=99)
    eventually(lambda: metric(pooled, "running_rows") == metric(pooled, "calls_in_flight") == 0)


def test_the_limit_on_an_answer_is_that_of_the_whole_call(pooled):
    with Client(pooled.address) as client, pytest.raises(ServerError, match="Split"):
        client.align_batch([("a " * 4000,) * 2] * 3, to="de", soft_matrix=True)


def test_the_front_refuses_what_the_workers_have_no_room_for(bundle_of):
    flags = [*FLAGS, "--workers", 2, "--max-queue", 900]
    with (
        serve(bundle_of("t5").folder, *flags) as server,
        Client(server.address, retries=0) as client,
        ThreadPoolExecutor() as pool,
    ):
        large = pool.submit(client.translate_batch, ["the dog"] * 900, **SLOW)
        eventually(lambda: metric(server, "queue_sentences") > 500)
        with pytest.raises(ServerError) as failure:
            client.translate_batch(["the dog"] * 800, **SLOW)
        assert failure.value.reason == "OVERLOADED"
        assert len(large.result()) == 900


def test_a_small_call_overtakes_a_large_one(pooled):
    with Client(pooled.address) as client, ThreadPoolExecutor() as pool:
        large = pool.submit(client.translate_batch, ["the dog"] * 1500, **SLOW)
        eventually(lambda: metric(pooled, "queue_sentences") > 500)
        assert client.translate("a", to="de", max_length=3).sentences
        assert not large.done()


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
    return patched(in_workers(f"import os, time\nif os.path.exists({str(switch)!r}): {fault}"))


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


@pytest.mark.parametrize("family", ["phrase_bundle", "toy_aligner", "labse"])
def test_every_family_runs_in_the_workers(request, family):
    folder = request.getfixturevalue(family)
    folder = getattr(folder, "folder", folder)

    def results(count):
        with Translator(folder, device="cpu", workers=count) as translator:
            aligned = translator.align_batch([(each, each) for each in sentences(40)])
            return repr(
                [
                    aligned,
                    family == "phrase_bundle"
                    and translator.translate_batch(sentences(40), to="de"),
                ]
            )

    assert results(2) == results(1)


def test_a_workers_traceback_has_none_of_the_text(bundle_of, tmp_path):
    fault = "import wordferry.serve.protocol.convert as c; c.request = lambda r, _: int(r.text)"
    (switch := tmp_path / "on").touch()
    flags = [*FLAGS, "--workers", 2, "--log-format", "json"]
    with (
        serve(bundle_of("t5").folder, *flags, command=with_faulty_workers(switch, fault)) as server,
        Client(server.address, retries=0) as client,
    ):
        with pytest.raises(ServerError, match="its log has the cause"):
            client.translate("a secret", to="de")
        eventually(lambda: "ValueError" in server.log.read_text())
        assert "secret" not in server.log.read_text()


@pytest.mark.parametrize(
    ("flags", "count"),
    [([], 4), (["--threads", 2], 0), (["--memory", "550MB"], 2), (["--precision", "fp32"], 0)],
)
def test_a_server_on_four_cores_has_workers_unless_it_is_told_otherwise(bundle_of, flags, count):
    four = patched("import wordferry.base.machine as m; m.available_cores = lambda: 4")
    with (
        serve(
            bundle_of("t5").folder,
            "--device",
            "cpu",
            *flags,
            command=four,
            env={"WORDFERRY_WORKERS": ""},
        ) as server,
        Client(server.address) as client,
    ):
        assert client.translate("a", to="de").sentences
        assert len(psutil.Process(server.process.pid).children()) == count


def test_workers_together_stay_under_the_limit_on_memory(firefox, tmp_path):
    [bundle] = firefox["WORDFERRY_CACHE"].glob("firefox/en-pt.*int8*")
    (tmp_path / "list").write_text("".join(f"m{number} = {bundle}\n" for number in range(30)))
    flags = ["--model-list", tmp_path / "list", "--memory", "650MB", "--workers", 2]
    peak, text = 0, "The house is old. " * 20
    with (
        serve(*flags, env=firefox) as server,
        Client(server.address, retries=0) as client,
        ThreadPoolExecutor(6) as callers,
    ):
        processes = [front := psutil.Process(server.process.pid), *front.children()]
        calls = [callers.submit(client.translate, text, to="pt", model=f"m{n}") for n in range(24)]
        while wait(calls, 0.1).not_done:
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
        assert len({call.result().text for call in calls}) == 1
        loaded = [m for m in client.list_models() if m.state == ModelState.MODEL_STATE_LOADED]
        assert 0 < len(loaded) < 15
    assert 350e6 < peak < 650e6
