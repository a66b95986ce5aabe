"""Start-up time and memory: the library beside its peers, each further model, and a server."""

import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from benchmarks import bergamot, contest, loading, setting, subjects
from benchmarks.baseline import start_baseline
from support.processes import serve
from wordferry_client import Client

FURTHER = 8
LIBRARY = """
import sys, wordferry
translator = wordferry.Translator(sys.argv[2:], device="cpu")
for line in sys.stdin:
    for model in translator.list_models():
        translator.translate(line.strip(), to=sys.argv[1], model=model.name, beam=1)
    print(flush=True)
"""


@contextmanager
def start_library(to, *bundles):
    def translate(texts):
        print(*texts, file=process.stdin, flush=True)
        assert process.stdout.readline()

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", LIBRARY, to, *bundles], **pipes) as process:
        yield SimpleNamespace(pid=process.pid, translate=translate)


def measure(start, pairs, *options):
    """Seconds from the start to the first translation, and resident MB after forty."""
    began, calls = time.perf_counter(), [[source] for source, _ in setting.spread(pairs, 40)]
    with start() as system:
        system.translate(["Peter slept early."], *options)
        seconds = time.perf_counter() - began
        for call in calls:
            system.translate(call, *options)
        return seconds, loading.megabytes(system.pid)


def beside(subject, start_peer, repeats, *options):
    ours = partial(start_library, subject.to, subject.bundle)
    rounds = [
        (*measure(ours, subject.pairs), *measure(start_peer, subject.pairs, *options))
        for _ in range(repeats)
    ]
    seconds, memory, their_seconds, their_memory = map(statistics.median, zip(*rounds, strict=True))
    sizes = f"{memory:.0f}, {their_memory:.0f}, {memory / their_memory:.2f}"
    return [subject.name, f"{seconds:.2f}, {their_seconds:.2f}", sizes]


def further_models(work, subject):
    copies = [work / "copies" / f"copy{number}" for number in range(1 + FURTHER)]
    for copy in copies:
        shutil.copytree(subject.bundle, copy, dirs_exist_ok=True)
        manifest = copy / "manifest.json"
        manifest.write_text(manifest.read_text().replace(subject.bundle.name, copy.name))
    one, many = (
        measure(partial(start_library, subject.to, *own), subject.pairs)[1]
        for own in (copies[:1], copies)
    )
    shutil.rmtree(work / "copies")
    [file] = subject.converted.glob("model.*")
    added, size = (many - one) / FURTHER, file.stat().st_size / 1e6
    row = [f"{added:.1f}", f"{size:.1f}", f"{added / size:.2f}"]
    setting.print_table(["MB for each further model", "its file", "ratio"], [row])


def server_memory(subject):
    sentences = [english for english, _ in subject.pairs]
    news = setting.spread(sentences, 256)
    long = [" ".join(sentences[start : start + 10]) for start in range(0, 160, 10)]
    loads = [(news, 1), (news, 4), (news[:32], 16), (long, 1), (long, 4)]
    with serve(subject.bundle, "--device", "cpu") as server, Client(server.address) as client:
        read = partial(loading.megabytes, server.process.pid)

        def send(load):
            return client.translate_batch(load[0], to="de", beam=load[1], split=False)

        row = [read()]
        with ThreadPoolExecutor(len(loads)) as pool:
            list(pool.map(send, loads))
        time.sleep(5)
        row += [read("VmHWM"), read()]
    header = ["a server's MB, idle", "at its peak", "5 s later"]
    setting.print_table(header, [[f"{each:.0f}" for each in row]])


def main():
    parser = setting.parser(__doc__)
    bergamot.add_argument(parser)
    parser.add_argument("--repeats", type=int, default=3)
    parser.set_defaults(device="cpu")
    args = parser.parse_args()
    firefox, t5 = subjects.firefox(args), subjects.t5(args)
    peer = partial(bergamot.start_bergamot, args.bergamot, firefox.converted, 256)
    rows = [beside(firefox, peer, args.repeats)]
    peer = partial(start_baseline, t5, contest.engines(t5, "cpu")[0])
    rows.append(beside(t5, peer, args.repeats, 1))
    setting.print_machine("ctranslate2")
    header = ["", "seconds to a translation: ours, theirs", "resident MB: ours, theirs, ratio"]
    setting.print_table(header, rows)
    further_models(args.work, firefox)
    server_memory(t5)


if __name__ == "__main__":
    main()
