"""The built wheel in an environment of its own, and a client that is not ours."""

import json
import sys
import zipfile
from pathlib import Path

from support.processes import output, serve, wordferry

ROOT = Path(__file__).parents[2]


def test_the_wheel_is_a_client_alone_and_a_server_without_torch(
    t5_small, multilingual_bert, tmp_path
):
    output(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    [wheel] = tmp_path.glob("*.whl")
    top = {
        name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name
    }
    assert top == {"wordferry", "wordferry_client", "wordferry_export"}
    output(sys.executable, "-m", "venv", tmp_path / "env")
    pip, command = tmp_path / "env/bin/pip", [tmp_path / "env/bin/wordferry"]
    install = [pip, "install", "--constraint", ROOT / "constraints.txt"]

    def translate(server):
        arguments = ["--server", server.address, "--to", "de", "Peter slept early."]
        return wordferry("translate", *arguments, command=command, cwd=tmp_path).stdout

    def align(*arguments):
        pair = "the red house ||| la maison rouge"
        return wordferry("align", *arguments, pair, command=command, cwd=tmp_path).stdout

    output(*install, wheel)
    assert "numpy" not in output(pip, "freeze")
    with serve(t5_small) as server:
        assert translate(server) == "Peter schlief früh.\n"
        assert align("--server", server.address, "--to", "fr") == "0-0 1-2 2-1\n"

    output(*install, f"{wheel}[cpu]")
    assert "torch" not in output(pip, "freeze")
    with serve(t5_small, command=command) as server:
        assert translate(server) == "Peter schlief früh.\n"
    assert align("--model", multilingual_bert) == "0-0 1-2 2-1\n"
    assert align("--method", "statistical") == "0-0 1-1 2-2\n"  # one pair teaches only the order


def test_grpcurl_translates_through_reflection(t5_small):
    request = json.dumps({"text": "Peter slept early.", "target_language": "de"})
    with serve(t5_small) as server:
        method = "wordferry.v1.TranslationService/Translate"
        reply = output("grpcurl", "-plaintext", "-d", request, server.address, method)
    assert json.loads(reply)["translation"]["text"] == "Peter schlief früh."
