"""A translated file and its note agree, whatever happens while they are written."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from wordferry.base.errors import OutputChangedError
from wordferry.base.outputs import NOTES, Output

# Its arguments are a path and a fault: to die at the nth file operation, or a disk of n bytes.
WRITER = """
import itertools, os, resource, sys
from pathlib import Path
from wordferry.base.errors import SetupError
from wordferry.base.outputs import Output

output, fault, number = Output(Path(sys.argv[1])), sys.argv[2], int(sys.argv[3])
steps = itertools.count()
def die(event, _):
    if event in ("open", "os.rename", "os.remove") and next(steps) == number:
        os._exit(9)
if fault == "kill":
    sys.addaudithook(die)
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (number, number))
try:
    output.write(b"new" * 30, '{"of":"new"}')
except SetupError as error:
    sys.exit(str(error))
"""


def attempts(tmp_path, fault, numbers):
    """What the file holds after each, up to the first that succeeds."""
    for number in numbers:
        Output(path := tmp_path / str(number) / "a.json").write(b"old", '{"of":"old"}')
        command = [sys.executable, "-c", WRITER, path, fault, str(number)]
        done = subprocess.run(command, capture_output=True, text=True)
        found, output = path.read_text()[:3], Output(path)
        assert (json.loads(output.record), output.replaceable) == ({"of": found}, True)
        if fault == "full":
            assert sorted(os.listdir(path.parent)) == [NOTES, "a.json"]  # noqa: PTH208
            assert ("It is as it was" in done.stderr) == (found == "old")
        output.write(b"next", '{"of":"next"}')
        assert sorted(os.listdir(path.parent)) == [NOTES, "a.json"]  # noqa: PTH208
        yield found
        if not done.returncode:
            return


def test_a_kill_at_any_step(tmp_path):
    assert {*[*attempts(tmp_path, "kill", count())][:-1]} == {"old", "new"}


def test_a_full_disk(tmp_path):
    assert [*attempts(tmp_path, "full", [10, 100, 200, 10_000])] == ["old", "old", "old", "new"]


def test_runs_into_one_folder_keep_each_others_notes(tmp_path):
    outputs = [Output(tmp_path / f"{number}.json") for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        [*pool.map(lambda output: output.write(b"ours", '{"a":1}'), outputs)]
    assert {Output(output.path).record for output in outputs} == {'{"a":1}'}


@pytest.mark.parametrize("new", [b"ours", b"newer"])
def test_a_file_that_was_saved_meanwhile_is_not_replaced(tmp_path, new):
    Output(path := tmp_path / "a.md").write(b"ours")
    output = Output(path)
    path.write_text("mine")
    with pytest.raises(OutputChangedError):
        output.write(new)
    assert (path.read_text(), Output(path).replaceable) == ("mine", False)
