"""The `wordferry` command, as a user runs it."""

import gzip
import json
import re
import shlex
import socket
import subprocess

import pytest

from support.processes import COMMAND, environment, serve, wordferry

LINES = "The house is wonderful.\n\nPeter slept early.\n"
GERMAN = "Das Haus ist wunderbar.\n\nPeter schlief früh.\n"


@pytest.fixture(scope="module")
def server(user_cache):
    with serve(env=user_cache) as running:
        yield running


@pytest.fixture
def translate(server):
    return lambda *arguments, **how: wordferry(
        "translate", "--server", server.address, "--to", "de", *arguments, **how
    )


def test_the_call_that_the_server_suggests_works(server):
    suggestion = shlex.split(re.search(r"Try:\n(.*)", server.log.read_text())[1])
    assert wordferry(command=suggestion).stdout == "Peter schlief früh.\n"
    assert "exported" not in server.log.read_text()  # the cache was used


def test_standard_input_gives_a_line_for_each_line(translate):
    done = translate(stdin=LINES, env={"LC_ALL": "C", "PYTHONUTF8": 0})
    assert (done.returncode, done.stdout, done.stderr) == (0, GERMAN, "")


def test_a_file_from_windows_translates_like_a_clean_one(translate, tmp_path):
    content = gzip.compress(LINES.rstrip().replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "in.gz").write_bytes(content)
    assert translate("-i", tmp_path / "in.gz").stdout == translate(stdin=content).stdout == GERMAN


def test_a_piped_line_is_answered_before_the_next_arrives(server):
    command = [*COMMAND, "translate", "--server", server.address, "--to", "de"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=environment(), **pipes) as process:
        for line, expected in zip(LINES.splitlines(), GERMAN.splitlines(), strict=True):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == expected + "\n"
    assert process.returncode == 0


def test_a_line_that_fails_is_kept_and_reported(translate):
    long, huge = "word " * 600, "x" * (5 << 20)
    done = translate("--no-split", stdin=f"{long}\n{huge}\nPeter slept early.\n")
    assert done.stdout.splitlines() == [long, huge, "Peter schlief früh."]
    assert done.returncode == 2
    assert "line 1: error: The text has 606 tokens" in done.stderr
    assert "2 of 3 lines failed" in done.stderr
    failed = json.loads(translate("--json", "--no-split", stdin=long).stdout)
    assert (failed["text"], failed["error"]["reason"]) == (long, "INPUT_TOO_LONG")


def test_warnings_go_to_standard_error_with_their_line(translate):
    done = translate(stdin="Yes.\n出口はどこですか。\n")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 2)
    assert "line 2: warning: The model can read none of this" in done.stderr


def test_json_has_the_protocols_field_names(translate):
    result = json.loads(
        translate("--json", "--n-best", 2, "--prefix", "Früh", "Peter slept early.").stdout
    )
    assert result["text"].startswith("Früh")
    assert (result["warnings"], result["finish_reason"]) == ([], "FINISH_REASON_COMPLETE")
    assert len(result["sentences"][0]["hypotheses"]) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--to", "hi", "Yes."],
            "No loaded model translates into hi. Loaded: en→de, en→fr, en→ro.",
        ),
        (["--beam", "0"], "beam_size is 0"),
        (["--beam", "many"], "not a whole number"),
        (["--model", "other", "Yes."], "No loaded model is named 'other'"),
        (["--n-best", "2", "Yes."], "--n-best needs --json"),
        (["-i", "absent.txt"], "Cannot read absent.txt: No such file"),
        (["-i", "."], ". is a folder"),
        (["caf\udce9"], "not valid in this locale"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(translate, arguments, message):
    done = translate(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_models_lists_what_is_loaded(server):
    table = wordferry("models", "--server", server.address).stdout.splitlines()
    assert re.fullmatch(
        r"google-t5/t5-small +cpu +int8 +[0-9a-f]{12} +loaded +apache-2.0 +en → de,fr,ro", table[1]
    )
    listed = json.loads(wordferry("models", "--server", server.address, "--json").stdout)
    assert listed["max_source_tokens"] == 512


def test_a_full_disk_exits_with_1(server):
    redirected = ["sh", "-c", '"$@" >/dev/full', "sh", *COMMAND]
    done = wordferry("models", "--server", server.address, command=redirected)
    assert (done.returncode, done.stderr) == (1, "wordferry: [Errno 28] No space left on device.\n")


def test_a_server_that_is_not_there_exits_with_1():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        done = wordferry("models", "--server", address)
    assert done.returncode == 1
    assert f"Cannot reach a Wordferry server at {address}" in done.stderr


def test_a_bad_model_exits_with_2_and_its_cause(tmp_path, checkpoint_of, bundle_of):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    offline = {"HF_HUB_OFFLINE": 1, "WORDFERRY_CACHE": tmp_path / "cache"}
    for arguments, message in [
        (["serve", "--port", 0, tmp_path / "absent"], "absent does not exist"),
        (["serve", "--port", 0, "nobody/nothing"], "fetching it from the Hugging Face Hub failed"),
        (["serve", "--port", 0, bundle_of("m2m").folder, "--precision", "int8"], "has fp32 graphs"),
        (["export", tmp_path, "--out", tmp_path / "out"], "model type 'gpt2'"),
        (["export", checkpoint_of("t5"), "--out", bundle_of("t5").folder], "--force"),
    ]:
        done = wordferry(*arguments, env=offline if "nobody/nothing" in arguments else {})
        assert done.returncode == 2, done.stderr
        assert message in done.stderr
    assert not (tmp_path / "out").exists()
