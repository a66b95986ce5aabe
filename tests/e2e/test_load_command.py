"""`wordferry load` against a real server."""

import gzip
import json
import signal
import subprocess
import time

import pytest

from support.checkpoints import sentences
from support.probing import eventually, free_port, metric
from support.processes import COMMAND, serve, wordferry


@pytest.fixture(scope="module")
def server(bundle_of):
    with serve(bundle_of("t5").folder, "--device", "cpu", "--metrics-port", 0) as running:
        yield running


@pytest.fixture
def arguments(server, tmp_path):
    text = "\r\n\r\n".join(sentences(20))
    (tmp_path / "text.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    brief = ["--beam", "1", "--warmup", "0.1", "--duration", "1"]
    return ["load", "--server", server.address, "--to", "de", *brief, "-i", tmp_path / "text.gz"]


def runs(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_an_open_loop_sends_a_seeded_poisson_number_of_each_kind(server, arguments, tmp_path):
    flags = ["--rate", "20,40", "--mix", "unary=2,stream,align", "--json", "--p95", 60]
    flags.append("--raw")  # or a random model's sentences are withheld, and have no tokens
    done = wordferry(*arguments, *flags, "--plot", tmp_path / "plot.svg")
    assert done.returncode == 0, done.stderr
    slow, fast = runs(done)
    assert (slow["rate"], slow["failed"], slow["missed"]) == (20, 0, [])
    assert 40 - 3 * 40**0.5 < fast["calls"] < 40 + 3 * 40**0.5
    counts = {kind: latency["count"] for kind, latency in fast["latency_by_kind"].items()}
    assert sum(counts.values()) == fast["calls"]
    assert fast["first_piece"]["count"] == counts["stream"] > 0
    assert metric(server, "calls_total", method="Align", status="OK") > counts["align"] > 0
    assert fast["tokens_per_second"] > fast["sentences_per_second"] > 0
    assert "p95 target" in (tmp_path / "plot.svg").read_text()
    assert [run["calls"] for run in runs(wordferry(*arguments, *flags))] == [
        slow["calls"],
        fast["calls"],
    ]


def test_a_closed_loop_prints_a_table_and_a_miss_exits_with_3(arguments):
    done = wordferry(*arguments, "--concurrency", 2, "--mix", "stream", "--p95", 1e-6)
    assert done.returncode == 3
    header, row, first_piece = done.stdout.splitlines()
    assert (header.split()[0], row[:9], first_piece[:13]) == ("LOAD", "2 at once", "  first piece")
    assert "2 at once misses the target: p95 is" in done.stderr


def test_errors_are_counted_by_status(arguments):
    done = wordferry(*arguments, "--rate", 20, "--timeout", 1e-6, "--json")
    [run] = runs(done)
    assert done.returncode == 1
    assert run["errors"]["DEADLINE_EXCEEDED"]["latency"]["count"] == run["calls"] == run["failed"]


def test_a_run_with_no_call_says_so(arguments):
    assert "No call was due" in wordferry(*arguments, "--rate", 0.001).stderr


def test_calls_that_a_stalled_generator_sends_late_count_from_when_they_were_due(server, arguments):
    before = metric(server, "calls_total")
    command = [*COMMAND, *map(str, arguments), "--rate", "30", "--duration", "2.5", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as generator:
        eventually(lambda: metric(server, "calls_total") > before + 8)
        generator.send_signal(signal.SIGSTOP)
        time.sleep(1)
        generator.send_signal(signal.SIGCONT)
        output, log = generator.communicate()
    assert output, log
    run = json.loads(output)
    assert run["latency"]["p95"] > 0.5
    assert run["generator"]["bottleneck"]
    assert b"the load generator is the bottleneck" in log


def test_the_search_says_when_no_rate_will_do(arguments):
    done = wordferry(*arguments, "--find-rate", "--p95", 1e-6, "--rate", 10, "--json")
    assert done.returncode == 3
    *tried, answer = runs(done)
    assert ([run["rate"] for run in tried], answer["highest_rate"]) == ([10, 5], None)


@pytest.mark.parametrize(
    ("more", "code", "problem"),
    [
        (["--to", "hi"], 2, "No loaded model translates"),
        (["--mix", "batch"], 2, "'batch' is not one of unary, stream, align"),
        (["--find-rate"], 2, "--find-rate needs --p95"),
        (["-i", "/dev/null"], 2, "has no text"),
        (["--server", None], 1, "Cannot reach a Wordferry server"),
    ],
)
def test_a_mistake_is_named_before_any_load(arguments, more, code, problem):
    arguments = arguments[:-2] if "-i" in more else arguments
    done = wordferry(*arguments, *(part or f"127.0.0.1:{free_port()}" for part in more))
    assert (done.returncode, done.stdout, problem in done.stderr) == (code, "", True), done.stderr


@pytest.mark.parametrize("separator", [" ||| ", "|||", "\t|||\t", "\xa0|||\xa0"])
def test_pairs_are_split_as_align_splits_them(arguments, tmp_path, separator):
    (tmp_path / "pairs.txt").write_text(f"the dog{separator}der Hund\n", encoding="utf-8")
    done = wordferry(*arguments[:-1], tmp_path / "pairs.txt", "--mix", "align", "--duration", 0.2)
    assert done.returncode == 0, done.stderr
    assert "Translating" not in done.stderr
