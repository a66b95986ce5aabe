"""`wordferry translate --column`, with Firefox's real English to Portuguese."""

import csv
import json
import re
import signal
import subprocess
import time
import urllib.request

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.processes import COMMAND, environment, serve, wordferry
from wordferry_client import Client

CAT, GATO = "The cat sleeps.", "O gato dorme."


@pytest.fixture(scope="module")
def server(firefox):
    with serve("firefox:en-pt", "firefox:pt-en", "--metrics-port", 0, env=firefox) as running:
        yield running


@pytest.fixture
def translate(server, tmp_path):
    def run(*arguments, status=0):
        done = wordferry("translate", "--server", server.address, *arguments, cwd=tmp_path)
        assert done.returncode == status, done.stderr
        return done.stderr

    return run


def words(source, out, to="pt"):
    return ["-i", source, "--column", "text", "--to", to, "-o", out]


def sentences(server):
    """That the server's models have been given."""
    url = re.search(r"http://\S+/metrics", server.log.read_text())[0]
    with urllib.request.urlopen(url) as reply:
        counts = re.findall(r"(?m)^wordferry_sentences_total\S* (\S+)", reply.read().decode())
    return sum(map(float, counts))


def numbered(path, rows):
    texts = [f"Room {n} has a table and {n % 7 + 2} chairs." for n in range(rows)]
    path.write_text("".join(json.dumps({"n": n, "text": t}) + "\n" for n, t in enumerate(texts)))


def started(folder, *arguments, env=None):
    """A run that has journaled its first few chunks, which are small."""
    words = [*COMMAND, "translate", *map(str, arguments)]
    run = subprocess.Popen(words, cwd=folder, env=environment(env), stderr=subprocess.PIPE)
    while sum(path.stat().st_size for path in folder.glob(".*-wal")) < 40_000:
        assert run.poll() is None, run.stderr.read()
        time.sleep(0.005)
    return run


def kill(run):
    run.kill()
    run.communicate()
    assert run.returncode == -signal.SIGKILL


def test_a_column_is_added_in_process_and_the_rest_stays(firefox, tmp_path):
    texts = [CAT, None, "", "Ele dorme cedo todos os dias da semana.", CAT]
    source = pd.DataFrame({"zip": ["007"] * 5, "text": texts}, index=[5, 4, 3, 2, 1])
    source.to_parquet(tmp_path / "a.parquet")
    more = ["--model", "firefox:en-pt", "--add", "quality,warnings,language", "--strict"]
    done = wordferry(
        "translate", *words("a.parquet", "b.parquet"), *more, cwd=tmp_path, env=firefox
    )
    assert done.returncode == 3
    assert "a.parquet, row 4: warning: UNTRANSLATED" in done.stderr
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "b.parquet")[["zip", "text"]], source)
    copy = pq.read_table(tmp_path / "b.parquet").to_pydict()
    assert copy["text_pt"] == [GATO, None, "", texts[3], GATO]
    assert copy["text_language"] == ["en", None, None, "pt", "en"]
    assert [bool(each) for each in copy["text_pt_warnings"]] == [False, False, False, True, False]
    assert 0.5 < copy["text_pt_quality"][0] <= 1
    assert {path.name for path in tmp_path.glob(".*")} == {".wordferry.json"}


def test_a_row_that_fails_has_a_null_and_its_reason(translate, tmp_path):
    texts = [CAT, 7, "\ud83d", "a " * 2_100_000, CAT]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))
    assert "3 of 5 row(s) failed" in translate(*words("a.jsonl", "b.jsonl"), status=2)
    copy = [*map(json.loads, (tmp_path / "b.jsonl").read_text().splitlines())]
    assert [row["text_pt"] for row in copy] == [GATO, None, None, None, GATO]
    reasons = [(row["text_pt_error"] or "").partition(":")[0] for row in copy]
    assert reasons == ["", "NOT_TEXT", "NOT_TEXT", "INPUT_TOO_LONG", ""]
    assert "3 of 5 row(s) failed" in translate(*words("a.jsonl", "b.jsonl"), status=2)


def test_several_columns_and_languages_markup_and_terms(translate, tmp_path):
    portuguese = "O gato dorme todos os dias na cozinha."
    (tmp_path / "a.csv").write_text(
        f"text,b\nThe <b>cat</b> is sleeping in the house.,{portuguese}"
    )
    (tmp_path / "terms.csv").write_text("en,pt\nhouse,cabana\n")
    more = ["--column", "b", "--format", "html", "--from", "auto"]
    translate(*words("a.csv", "b.csv", "pt,en"), *more)
    [row] = csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    assert [*row] == ["text", "b", "text_pt", "text_en", "b_pt", "b_en"]
    assert ("<b>gato</b>" in row["text_pt"], "kitchen" in row["b_en"]) == (True, True)
    assert (row["text_en"], row["b_pt"]) == (row["text"], portuguese)
    translate(*words("a.csv", "{lang}.csv"), "--glossary", "terms.csv")
    assert "cabana" in (tmp_path / "pt.csv").read_text()


def test_a_folder_keeps_its_layout_and_a_repeat_is_translated_once(translate, server, tmp_path):
    for name, texts in {"day=1/a": [CAT] * 9000, "day=2/a": [None], "day=2/b": [CAT]}.items():
        (path := tmp_path / f"in/{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table({"text": pa.array(texts, pa.string())}), path)
    (tmp_path / "in/_SUCCESS").touch()
    before = sentences(server)
    translate(*words("in", "out"), "--no-verify")
    assert sentences(server) == before + 1
    copy = pq.read_table(tmp_path / "out").to_pydict()
    assert copy["text_pt"] == [*[GATO] * 9000, None, GATO]
    assert copy["day"][-3:] == [1, 2, 2]
    pq.write_table(pa.table({"text": ["The dog."]}), path)
    said = translate(*words("in", "out"), "--no-verify")
    assert (said.count("Left out/"), said.count("Wrote out/day=2/b")) == (2, 1)


def test_a_killed_run_resumes_with_the_same_rows(translate, firefox, tmp_path):
    numbered(tmp_path / "a.jsonl", 5200)
    translate(*words("a.jsonl", "whole.jsonl"), "--add", "quality")
    own = [*words("a.jsonl", "b.jsonl"), "--add", "quality", "--model", "firefox:en-pt"]
    kill(started(tmp_path, *own, env=firefox))
    assert not (tmp_path / "b.jsonl").exists()
    assert "Resuming a.jsonl" in wordferry("translate", *own, env=firefox, cwd=tmp_path).stderr
    assert (tmp_path / "b.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert {path.name for path in tmp_path.glob(".*")} == {".wordferry.json"}


def test_a_changed_row_is_noticed_and_the_others_are_not_repeated(translate, server, tmp_path):
    numbered(source := tmp_path / "a.jsonl", 3000)
    own = [*words("a.jsonl", "b.jsonl"), "--no-verify"]
    run = started(tmp_path, *own, "--server", server.address)
    run.send_signal(signal.SIGSTOP)
    assert "Another run is writing b.jsonl" in translate(*own, status=2)
    kill(run)
    source.write_text(source.read_text().replace("Room 0 has", "The cat has", 1))
    with Client(server.address) as client:
        client.translate(CAT, to="pt")  # the calls of the killed run have ended by now
    before = sentences(server)
    assert "a.jsonl has changed" in translate(*own)
    assert 0 < sentences(server) - before < 3000
    copy = pd.read_json(tmp_path / "b.jsonl", lines=True)
    assert "gato" in copy["text_pt"][0]
    assert all(str(n) in text for n, text in zip(copy["n"][1:], copy["text_pt"][1:], strict=True))


def test_a_changed_setting_is_noticed(translate, server, tmp_path):
    numbered(tmp_path / "a.jsonl", 800)
    (terms := tmp_path / "terms.csv").write_text("en,pt\ntable,bancada\n")
    own = [*words("a.jsonl", "b.jsonl"), "--glossary", "terms.csv"]
    kill(started(tmp_path, *own, "--server", server.address))
    terms.write_text("en,pt\ntable,secretária\n")
    assert "The settings have changed" in translate(*own)
    assert (tmp_path / "b.jsonl").read_text().count("secretária") == 800
    assert not [*tmp_path.glob(".*journal*")]


def test_other_weights_of_the_same_name_are_noticed(checkpoint_of, tmp_path):
    (tmp_path / "a.csv").write_text("n,text\n1,The cat.\n")
    for precision, said in (("fp32", "Wrote"), ("", "Left"), ("int8", "Wrote")):
        if precision:
            more = ["--out", tmp_path / "model", "--force", "--precision", precision]
            assert wordferry("export", checkpoint_of("t5"), *more).returncode == 0
        done = wordferry(
            "translate", *words("a.csv", "b.csv", "de"), "--model", "model", cwd=tmp_path
        )
        assert f"{said} b.csv" in done.stderr


def test_another_precision_of_the_same_bundle_is_noticed(bundle_of, tmp_path):
    (tmp_path / "a.csv").write_text("n,text\n1,The cat.\n")
    own = [*words("a.csv", "b.csv", "de"), "--model", bundle_of("t5").folder, "--precision"]
    for precision, said in (("fp32", "Wrote"), ("fp32", "Left"), ("int8", "Wrote")):
        assert f"{said} b.csv" in wordferry("translate", *own, precision, cwd=tmp_path).stderr


def test_a_run_outlasts_its_servers_restart(firefox, tmp_path):
    numbered(tmp_path / "a.jsonl", 3000)
    with serve("firefox:en-pt", env=firefox) as first:
        run = started(tmp_path, *words("a.jsonl", "b.jsonl"), "--server", first.address)
        first.process.kill()
    with serve("firefox:en-pt", "--port", first.address.rpartition(":")[2], env=firefox):
        said = run.communicate()[1]
    assert run.returncode == 0, said
    copy = pd.read_json(tmp_path / "b.jsonl", lines=True)
    assert all(str(n) in text for n, text in zip(range(3000), copy["text_pt"], strict=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-i", "a.csv", "--to", "pt"], "--column. It has: 'n', 'text'."),
        (["-i", ".", "--to", "pt"], "--column. It has: 'n', 'text'."),
        (words("a.csv", "")[:-2], "as in -o out.csv"),
        (words("a.csv", "a.csv"), "would overwrite the input"),
        (words("a.csv", "b.parquet"), "has the format of its table"),
        (words("a.csv", "done.csv"), "pass --force"),
        (words("done.csv", "b.csv"), "has a column 'text_pt' already"),
        (words("-", "b.csv"), "save standard input first"),
        (words("missing.csv", "b.csv"), "Cannot read missing.csv"),
        (words("a.txt", "b.txt"), "name its format with --format"),
        (words("a.csv", "b.csv", "xx"), "xx"),
        ([*words("a.csv", "b.csv"), "--add", "score"], "quality, warnings, language, error"),
        ([*words("a.csv", "b.csv"), "--json"], "do not suit a table"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(translate, tmp_path, arguments, message):
    files = {"a.csv": "n,text\n1,a\n", "done.csv": "text,text_pt\na,b\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert message in translate(*arguments, status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
