"""Choosing GPUs, filling them and losing them. They are simulated, and their results are real."""

import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest

from support.gpus import gpu_processes, simulated
from support.probing import eventually, health, metric
from support.processes import environment, patched, serve, wordferry
from wordferry_client import Client, ServerError

TEXTS = [f"the red dog {'runs ' * (number % 7)}{number}" for number in range(60)]
HOW = {"to": "de", "raw": True, "beam": 1, "max_length": 8}
LONG = HOW | {"min_length": 90, "max_length": 91}


@pytest.fixture(scope="module")
def t5(bundle_of):
    return bundle_of("t5").folder


@pytest.fixture(scope="module")
def expected(t5):
    with serve(t5, "--precision", "fp16") as server, Client(server.address) as client:
        return [result.text for result in client.translate_batch(TEXTS, **HOW)]


def assert_right(client, expected, **options):
    results = client.translate_batch(TEXTS, **HOW, **options)
    assert sum(a.text == b for a, b in zip(results, expected, strict=True)) >= 0.9 * len(TEXTS)


def steps(log):
    """(GPU, thread, rows, whether it was replayed) for each."""
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()]


def translate(bundle, device, **settings):
    arguments = ["--model", bundle, "--device", device, "--to", "de", "--from", "en", "a"]
    return wordferry("translate", *arguments, env=simulated(**settings))


def test_workers_feed_one_process_and_load_no_cuda_themselves(t5, expected, tmp_path):
    flags = ["--workers", 2, "--metrics-port", 0]
    with serve(t5, *flags, env=simulated(log=tmp_path / "log")) as server:
        with Client(server.address) as client:
            assert_right(client, expected)
            (tmp_path / "log").unlink()
            client.translate(TEXTS[0], **LONG)
        assert sum(replayed for *_, replayed in steps(tmp_path / "log")) >= 85
        eventually(lambda: metric(server, "sentences_total") >= len(TEXTS) + 1)
        # A late report may also count each worker's three sentences of warming up.
        assert metric(server, "sentences_total") <= len(TEXTS) + 1 + 2 * 3
        [gpu] = gpu_processes(server)
        front = psutil.Process(server.process.pid)
        for process in (front, *front.children()):
            loaded = any("onnxruntime_pybind" in each.path for each in process.memory_maps())
            assert loaded == (process == gpu)
        assert server.log.read_text().count("cache tokens on GPU 0") == 1
    assert not gpu.is_running()


def test_a_server_on_many_cores_gives_all_but_the_gpus_own_a_worker(t5):
    four = patched("import wordferry.base.machine as m; m.available_cores = lambda: 4")
    with serve(t5, command=four, env=simulated() | {"WORDFERRY_WORKERS": ""}) as server:
        assert len(psutil.Process(server.process.pid).children()) == 3 + len(gpu_processes(server))


def test_one_gpu_or_all_can_be_chosen(t5, expected, tmp_path):
    assert "on GPU 1." in translate(t5, "cuda:1", gpus=2).stderr
    assert "there is no GPU 2, as 2 can be seen" in translate(t5, "cuda:2", gpus=2).stderr
    assert "cuda:N or cuda:all" in translate(t5, "cuda:x").stderr
    env = simulated(gpus=3, log=tmp_path / "log")
    with serve(t5, "--device", "cuda:all", env=env) as server, Client(server.address) as client:
        (tmp_path / "log").unlink()
        assert_right(client, expected)
    assert {gpu for gpu, *_ in steps(tmp_path / "log")} == {0, 1, 2}


def test_a_large_call_runs_as_two_batches_in_turn_and_a_small_one_as_one(t5, tmp_path):
    env = simulated(bytes=80_000_000_000, log=(log := tmp_path / "log"))
    with serve(t5, env=env) as server, Client(server.address) as client:
        assert "2 × 1024 rows" in server.log.read_text()
        for count, batches in ((60, 1), (300, 2)):
            log.unlink()
            texts = [f"dog {number}" for number in range(count)]
            client.translate_batch(texts, **HOW | {"min_length": 7})
            assert len(Counter(thread for _, thread, *_ in steps(log))) == batches


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("stale", "did not give a plain one's result"), ("unrecordable", "could not be recorded")],
)
def test_a_replay_that_fails_is_never_served(t5, expected, fault, cause):
    with serve(t5, "--device", "cuda", env=simulated(fault=fault)) as server:
        assert cause in server.log.read_text()  # by the time that it is ready
        with Client(server.address) as client:
            assert_right(client, expected)


def test_a_model_that_is_wrong_on_the_gpu_does_not_run_there(t5, bundle_of):
    done = translate(t5, "auto", fault="wrong")
    assert (done.returncode, "int8 on cpu" in done.stderr) == (0, True)
    assert "differ from the CPU's" in done.stderr
    done = translate(t5, "cuda", fault="wrong")
    assert (done.returncode, "failed its trial" in done.stderr) == (1, True)
    flags = ["--port", 0, "--device", "cuda"]
    done = wordferry("serve", bundle_of("bert").folder, *flags, env=simulated(fault="wrong"))
    assert (done.returncode, "failed its trial" in done.stderr) == (1, True)


def test_auto_takes_the_gpu_for_the_bundles_that_have_fp16_graphs(t5, bundle_of):
    without = bundle_of("m2m").folder
    assert "--precision fp16" in translate(without, "cuda").stderr
    for flags in ([], ["--memory", "4GB"]):
        with (
            serve(t5, without, *flags, env=simulated()) as server,
            Client(server.address) as client,
        ):
            assert [model.device for model in client.list_models()] == ["cuda", "cpu"]


def test_a_batch_that_finds_no_memory_shrinks_and_loses_no_sentence(t5, expected):
    with serve(t5, env=simulated(rows=8)) as server, Client(server.address) as client:
        assert_right(client, expected)
        assert "out of memory, so a batch now has" in server.log.read_text()
        with pytest.raises(ServerError, match=r"out of memory.*beam_size") as failure:
            client.translate(TEXTS[0], **HOW | {"beam": 12})
        assert failure.value.reason == "GPU_FULL"
        assert_right(client, expected)


def test_a_model_that_does_not_fit_says_so_or_takes_the_cpu(t5):
    done = translate(t5, "cuda", bytes=2_000_000)
    assert (done.returncode, "--cache-tokens" in done.stderr) == (1, True)
    assert "int8 on cpu" in translate(t5, "auto", bytes=2_000_000).stderr


def test_idle_models_on_demand_make_room_and_come_back(t5, expected, tmp_path):
    (tmp_path / "list").write_text("".join(f"m{number} = {t5}\n" for number in range(3)))
    flags = ["--model-list", tmp_path / "list", "--memory", "4GB", "--device", "cuda"]
    env = simulated(bytes=170_000_000)
    with serve(*flags, "--cache-tokens", 300_000, env=env) as server:
        with Client(server.address) as client:
            for number in (0, 1, 2, 0, 1):
                assert_right(client, expected, model=f"m{number}")
        assert server.log.read_text().count("cache tokens on GPU 0") == 5


@pytest.mark.parametrize("loss", ["killed", "fault", "hang"])
def test_a_stream_outlives_the_gpus_process(t5, tmp_path, loss):
    env = simulated(switch=(switch := tmp_path / "switch"))
    with serve(t5, "--stall-timeout", 8, env=env) as server, Client(server.address) as client:
        [first] = gpu_processes(server)
        how = LONG | {"raw": False, "verify": False}
        stream = client.translate_stream("\n\n".join(TEXTS * 8), **how)
        pieces = [next(stream)]
        if loss == "killed":
            first.send_signal(signal.SIGKILL)
        else:
            (tmp_path / "new").write_text(loss)
            (tmp_path / "new").rename(switch)
        pieces += stream
        assert "".join(each.piece for each in pieces) == pieces[-1].translation.text
        assert len(pieces[-1].translation.sentences) == 8 * len(TEXTS)
        assert gpu_processes(server) not in ([], [first])
        assert "Starting another" in server.log.read_text()
        eventually(lambda: health(server.address) == "SERVING")


def test_a_text_that_keeps_ending_the_gpus_process_fails_and_the_server_goes_on(t5):
    with serve(t5, env=simulated(deadly=8)) as server, Client(server.address, retries=0) as client:
        with pytest.raises(ServerError, match="ended 3 times"):
            client.translate(TEXTS[0], **HOW | {"beam": 12})
        assert client.translate(TEXTS[0], **HOW).sentences


def test_the_library_ends_its_gpus_process(t5):
    script = f"""
import psutil, wordferry
with wordferry.Translator({str(t5)!r}, device="cuda") as translator:
    translator.translate("a", to="de")
    print(len(psutil.Process().children()))
print(len(psutil.Process().children()))
"""
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=environment(simulated()), capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"1\n0\n", b"")


def test_the_gpus_process_ends_with_a_server_that_is_killed(t5):
    with serve(t5, env=simulated()) as server:
        [gpu] = gpu_processes(server)
        server.process.kill()
        eventually(lambda: not gpu.is_running() or gpu.status() == psutil.STATUS_ZOMBIE)
