"""No command loses a file, or fails obscurely, through the way its files and streams are given."""

import shlex
import subprocess

import pytest

from support.processes import COMMAND, environment, serve


@pytest.fixture(scope="module")
def server(t5_small):
    with serve(t5_small, "--device", "cpu") as server:
        yield server


@pytest.fixture
def shell(server, tmp_path):
    """Runs `wordferry LINE` in a folder with the files a, b and pairs.html."""
    for name, text in (("a", "Water\n"), ("b", "Thank you."), ("pairs.html", "Water ||| Wasser\n")):
        (tmp_path / name).write_text(text)
    (tmp_path / "link.html").symlink_to("pairs.html")

    def run(line):
        name, _, rest = line.partition(" ")
        command = f"exec {shlex.join(COMMAND)} {name} --server {server.address} --to de {rest}"
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment(), stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=60, check=False,
        )  # fmt: skip
        assert not {"Traceback", "Exception"} & {*done.stderr.split()}, done.stderr
        return done

    return run


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("translate -i a >> a", "Standard output is the same file as the input a"),
        ("translate < a >> a", "Standard output is the same file as standard input"),
        ("translate --glossary a -i b >> a", "the same file as the input a"),
        ("align -i pairs.html --plot link.html", "--plot would overwrite the input pairs.html"),
        ("align -i a --gold pairs.html --plot pairs.html", "--plot would overwrite"),
        ("align --plot pairs.html < pairs.html", "--plot would overwrite standard input"),
        ("evaluate -i pairs.html --plot pairs.html", "--plot would overwrite"),
        ("evaluate -i pairs.html --output x.svg --plot x.svg", "would overwrite --output x.svg"),
        ("load -i pairs.html --plot pairs.html", "--plot would overwrite"),
        ("align -i pairs.html -i a", "-i/--input: takes one file"),
        ("evaluate --source a --target a --source b --target b", "--source: takes one file"),
    ],
)
def test_a_file_that_would_be_lost_stops_the_command(shell, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = shell(line)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_several_inputs_are_translated_in_turn(shell):
    assert shell("translate -i a -i b -i a").stdout == "Wasser\nVielen Dank.\nWasser\n"


@pytest.mark.parametrize(
    ("line", "code", "output", "message"),
    [
        ("translate <&-", 2, "", "Cannot read standard input: it is closed."),
        ("align <&-", 2, "", "Cannot read standard input: it is closed."),
        ("translate -i a >&-", 1, "", "Cannot write to standard output: it is closed."),
        ("translate --help >&-", 1, "", "Cannot write to standard output: it is closed."),
        ("translate -i a 2>&- <&-", 0, "Wasser\n", ""),
    ],
)
def test_a_closed_stream_is_named_if_it_is_needed(shell, line, code, output, message):
    done = shell(line)
    assert (done.returncode, done.stdout) == (code, output)
    assert message in done.stderr
