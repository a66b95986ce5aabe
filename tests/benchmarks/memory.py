"""Peak memory and time as documents and files grow. A tiny model with random weights saves time."""

import re
import shutil
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks import setting
from support import checkpoints
from support.processes import COMMAND, serve
from wordferry_client import Client

MAX_LENGTH = 4  # tokens; the model's work is not what is measured


def peak(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    found = re.search(r"VmHWM:\s*(\d+)", status)  # one that has ended has none
    return int(found[1]) * 1024 / 1e6 if found else 0


def lines(size):
    """Sentences in the model's own words, `size` bytes of them."""
    words = re.sub(r"[:.,?]", "", checkpoints.ENGLISH)
    clauses = checkpoints.sentences(6000, words)
    sentences = [f"The {a}, {b}, {c} today." for a, b, c in zip(*[iter(clauses)] * 3, strict=True)]
    mean = sum(len(sentence) + 1 for sentence in sentences) / len(sentences)
    return list(islice(cycle(sentences), round(size / mean)))


def one_call(frame, **options):
    def run(address, sentences, work):
        paragraphs = [sentences[start : start + 5] for start in range(0, len(sentences), 5)]
        text = "".join(frame.format(" ".join(paragraph)) for paragraph in paragraphs)
        with Client(address) as client:
            result = client.translate(text, to="de", beam=1, max_length=MAX_LENGTH, **options)
        assert len(result.sentences) == len(sentences)
        return ""

    return run


def command(ending):
    def run(address, sentences, work):
        source, target = work / "input.txt", work / "output.txt"
        source.write_text(ending.join(sentences) + "\n")
        flags = ["--server", address, "--to", "de", "--beam", "1", f"--max-length={MAX_LENGTH}"]
        arguments = [*COMMAND, "translate", "-i", source, *flags]
        most = 0
        with (
            target.open("w") as output,
            subprocess.Popen(arguments, stdout=output, stderr=subprocess.DEVNULL) as process,
        ):
            while process.poll() is None:
                most = max(most, peak(process))
                time.sleep(0.05)
        assert process.returncode == 0
        assert target.read_bytes().count(b"\n") == source.read_bytes().count(b"\n")
        return f"{most:.0f}"

    return run


INPUTS = {
    "document in one call": (one_call("{}\n\n"), (0.1, 1, 3)),
    "HTML in one call": (one_call("<p>{}</p>\n", format="html"), (0.1, 1)),
    "file of lines": (command("\n"), (1, 10)),
    "file of one line": (command(" "), (1, 10)),
}


def main():
    work = setting.parser(__doc__, ["anything"]).parse_args().work / "tiny"
    shutil.rmtree(work, ignore_errors=True)
    (work / "checkpoint").mkdir(parents=True)
    bundle = checkpoints.export(checkpoints.t5(work / "checkpoint"), work / "bundle", ["int8"])
    rows = []
    for name, (run, sizes) in INPUTS.items():
        for size in sizes:
            with serve(bundle.folder, "--device", "cpu", "--threads", 1) as server:
                started = time.perf_counter()
                client = run(server.address, lines(size * 1e6), work)
                seconds = time.perf_counter() - started
                rows.append([name, size, f"{seconds:.0f}", f"{peak(server.process):.0f}", client])
            setting.note(" ".join(map(str, rows[-1])))
    setting.print_machine()
    setting.print_table(["input", "MB", "seconds", "server's peak, MB", "command's peak, MB"], rows)


if __name__ == "__main__":
    main()
