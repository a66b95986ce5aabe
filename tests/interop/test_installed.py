"""The built wheel in an environment of its own, and a client that is not ours."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.environments import Environment
from support.phrases import phrase_arguments
from support.processes import output, serve, wordferry
from support.shapes import untranslated
from support.training import train_arguments

ROOT = Path(__file__).parents[2]
PETER = "Peter schlief früh.\n"


@pytest.fixture(scope="module")
def wheel(once):
    def build(folder):
        output(sys.executable, "-m", "build", "--outdir", folder, ROOT)

    [wheel] = once("wheel", build).glob("*.whl")
    return wheel


def floors(wheel):
    """The lowest version of each requirement."""
    with zipfile.ZipFile(wheel) as files:
        [metadata] = [files.read(name) for name in files.namelist() if name.endswith("/METADATA")]
    found = re.findall(r"(?m)^Requires-Dist: ([\w.-]+)[^;\n]*?>=([\d.]+)", metadata.decode())
    return "".join(f"{name}=={version}\n" for name, version in found)


def test_the_wheel_is_a_client_alone_and_a_server_without_torch(wheel, t5_small, labse, tmp_path):
    top = {
        name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    }
    assert top == {"wordferry", "wordferry_client", "wordferry_export"}
    pinned = ["--constraint", ROOT / "constraints.txt"]
    downloaded = Path(shutil.copy(wheel, tmp_path))
    own = Environment(tmp_path / "env")
    own.borrow(f"pip=={version('pip')}", *own.pins(f"wordferry @ {wheel.as_uri()}", *pinned))
    output(own.python, "-m", "pip", "install", downloaded, *pinned)
    downloaded.unlink()
    command = own.command
    (tmp_path / "terms.csv").write_text("English,German\nhouse,Gebäude\n")

    def translate(*arguments):
        more = ["--glossary", "terms.csv", "--to", "de", "Peter slept early."]
        return wordferry("translate", *arguments, *more, command=command, cwd=tmp_path)

    def align(*arguments):
        pair = "the red house ||| la maison rouge"
        return wordferry("align", *arguments, pair, command=command, cwd=tmp_path).stdout

    assert "numpy" not in "".join(own.versions)
    python = [own.python, "-c"]
    library = f"from wordferry import Translator; print(Translator({str(t5_small)!r}).translate"
    library += "('Peter slept early.', to='de').text)"
    lacking = subprocess.run([*python, library], capture_output=True, text=True, cwd=tmp_path)
    assert 'Install "wordferry[cpu]"' in lacking.stderr
    with serve(t5_small) as server:
        assert translate("--server", server.address).stdout == PETER
        assert align("--server", server.address, "--to", "fr") == "0-0 1-2 2-1\n"
        (project := tmp_path / "project/locales").mkdir(parents=True)
        (project / "en.json").write_text('{"a": "The house."}')
        (project / "en.ftl").write_text("a = The house.")
        for words in (["init", "--to", "de"], ["sync", "--server", server.address]):
            assert wordferry(*words, command=command, cwd=project.parent).returncode == 0

    check = partial(wordferry, "sync", "--check", command=command, cwd=project)
    advice = re.search("`(.*)`", check().stderr)[1]
    own.borrow(*own.pins(f"wordferry[formats] @ {wheel.as_uri()}", *pinned))
    output(*shlex.split(advice), *pinned)
    assert "onnx" not in "".join(own.versions)
    assert "Checked 2 target(s): up to date" in check().stderr

    advice = re.search("`(.*)`", translate("--model", t5_small).stderr)[1]
    own.borrow(*own.pins(f"wordferry[cpu] @ {wheel.as_uri()}", *pinned))
    output(*shlex.split(advice), *pinned)
    assert "torch" not in "".join(own.versions)
    assert translate("--model", t5_small).stdout == PETER
    assert wordferry(library, command=python, cwd=tmp_path).stdout == PETER
    with serve(t5_small, command=command) as server:
        assert translate("--server", server.address).stdout == PETER
    assert align("--model", labse) == "0-0 1-2 2-1\n"
    assert align("--method", "statistical") == "0-0 1-1 2-2\n"  # one pair teaches only the order


class TestLowest:  # a class of its own can go to another worker
    def test_the_product_works_with_the_lowest_versions(self, wheel, checkpoint_of, tmp_path):
        assert_it_all_works(wheel, checkpoint_of, tmp_path, "lowest")


class TestNewest:
    def test_the_product_works_with_the_newest_versions(self, wheel, checkpoint_of, tmp_path):
        assert_it_all_works(wheel, checkpoint_of, tmp_path, "newest")


def assert_it_all_works(wheel, checkpoint_of, tmp_path, end):
    (pins := tmp_path / "pins.txt").write_text(floors(wheel) if end == "lowest" else "")
    own = Environment(tmp_path / "env")
    own.install(f"wordferry[cpu,export,data] @ {wheel.as_uri()}", "--constraint", pins)
    assert ("sentencepiece==0.2.2" in own.versions) == (end == "lowest")
    command, env = own.command, {"WORDFERRY_CACHE": tmp_path / "cache"}

    def run(*arguments, stdin=""):
        done = wordferry(*arguments, stdin=stdin, command=command, env=env, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert run("translate", "--to", "de", "Peter slept early.") == PETER
    run("export", checkpoint_of("bert"), "--out", "bert")
    run(*train_arguments("transformer", tmp_path, "--steps", 2))
    run(*phrase_arguments(tmp_path, "--rounds", 1))
    models = [
        "google-t5/t5-small",
        *(tmp_path / name for name in ("bert", "transformer", "phrase")),
    ]
    flags = ["--metrics-port", 0, "--workers", 2]
    with serve(*models, *flags, command=command, env=env) as server:
        to = ["--server", server.address, "--to", "de"]
        page = run("translate", *to, "--format", "html", "I have <b>read</b> {title}. 🎉")
        assert page == "Ich habe {title} <b>gelesen</b>. 🎉\n"
        for name in ("a.rst", "mkdocs.md", "a.ftl", "a.strings", "a.properties"):
            (tmp_path / name).write_text(untranslated(name))
            assert "Katze" in run("translate", *to, "-i", name)
        pq.write_table(pa.table({"text": ["Peter slept early."]}), tmp_path / "a.parquet")
        run("translate", *to, "-i", "a.parquet", "--column", "text", "-o", "b.parquet")
        assert pq.read_table(tmp_path / "b.parquet")["text_de"].to_pylist() == [PETER.strip()]
        assert run("translate", *to, "--model", "phrase", "The cat sees the dog.")
        assert run("align", *to, "--plot", "links.png", "the house ||| das Haus")
        assert "BLEU 100.00" in run("evaluate", *to, stdin=f"Peter slept early.\t{PETER}")
    shutil.rmtree(tmp_path / "env")  # it takes gigabytes


def test_grpcurl_translates_through_reflection(t5_small):
    request = json.dumps({"text": "Peter slept early.", "target_language": "de"})
    with serve(t5_small) as server:
        method = "wordferry.v1.TranslationService/Translate"
        reply = output("grpcurl", "-plaintext", "-d", request, server.address, method)
    assert json.loads(reply)["translation"]["text"] == "Peter schlief früh."
