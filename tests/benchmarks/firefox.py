"""Firefox's English to Portuguese model: agreement with Marian, and speed beside Bergamot."""

import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import yaml

from benchmarks import bergamot, contest, loading, markup, projects, setting, subjects
from benchmarks.bergamot import BATCH_WORDS
from benchmarks.contest import Cell
from benchmarks.setting import FLORES
from support.processes import serve
from wordferry_client import Client
from wordferry_export.native.files import Files
from wordferry_export.native.tensors import read_tensors

LABELS = "projects/oscar.memory.tsv"
MARIAN = """import json, sys, pymarian
print(json.dumps(pymarian.Translator(sys.argv[1]).translate(json.load(sys.stdin))))"""


class ByWords:
    """Counts source words, since the two split text into tokens differently."""

    def __init__(self, pid, translate, **options):
        self.pid, self._translate, self._options = pid, translate, options

    def given(self, **options):
        return ByWords(self.pid, self._translate, **options)

    def translate(self, texts, beam):
        written, seconds = self._translate(texts, **self._options)
        return written, sum(len(markup.TAG.sub(" ", text).split()) for text in texts), seconds


@contextmanager
def start_bergamot(args, batch, cores=1, html=False):
    with bergamot.start_bergamot(args.bergamot, args.work / "enpt", batch, cores, html) as peer:
        yield ByWords(peer.pid, peer.translate)


@contextmanager
def start_ours(bundle, cores=1, html=False):
    def translate(texts, **options):
        started, kind = time.perf_counter(), "html" if html else "text"
        results = client.translate_batch(texts, to="pt", format=kind, **options)
        return [result.text for result in results], time.perf_counter() - started

    with (
        serve(bundle, "--device", "cpu", "--workers", cores) as server,
        Client(server.address) as client,
    ):
        yield ByWords(server.process.pid, translate)


def marian(args, sources):
    """The same weights in fp32, since Marian itself does not read the int8 file."""
    arrays, config = read_tensors(Files(args.work / "enpt"))
    config = yaml.dump(config).replace(": ''", ': ""').replace("'", "")
    arrays["special:model.yml"] = np.frombuffer(config.encode() + b"\0", np.int8)
    np.savez(
        path := args.work / "enpt.npz", **{k: np.ascontiguousarray(a) for k, a in arrays.items()}
    )
    [vocabulary] = (args.work / "enpt").glob("*.spm")
    flags = f"-m {path} -v {vocabulary} {vocabulary} --cpu-threads 1 -b 1 -w 128 --quiet"
    command = [args.marian, "-c", MARIAN, f"{flags} --mini-batch 32 --maxi-batch 100"]
    done = subprocess.run(
        command, input=json.dumps(sources), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout)


def quality(args, bundles, pairs):
    sources, found = [source for source, _ in pairs], {}
    found["Marian, fp32"] = marian(args, sources)
    with start_bergamot(args, 1024) as peer:
        found["Bergamot"] = peer.translate(sources, 1)[0]
    for name, precision, options in (
        ("fp32, raw", "fp32", {"raw": True}),
        ("int8, raw, no shortlist", "int8", {"raw": True, "shortlist": False}),
        ("int8, raw", "int8", {"raw": True}),
        ("int8, by default", "int8", {}),
    ):
        with (
            serve(bundles[precision], "--device", "cpu") as server,
            Client(server.address) as client,
        ):
            found[name] = [r.text for r in client.translate_batch(sources, to="pt", **options)]
    same = {
        name: sum(map(str.__eq__, texts, found["Marian, fp32"])) for name, texts in found.items()
    }
    rows = [
        [n, f"{setting.bleu(t, pairs):.2f}", setting.share(same[n], len(t))]
        for n, t in found.items()
    ]
    setting.print_table(["FLORES dev", "BLEU", "the same as Marian"], rows)


def emptied(source, output):
    """The elements that had words, and have none."""

    def filled(line):
        elements = ElementTree.fromstring(f"<s>{line}</s>").iter()
        return {
            (e.tag, e.get("id")) for e in elements if any(map(str.isalnum, "".join(e.itertext())))
        }

    return len(filled(source) - filled(output))


def tags(args, bundle):
    files = [(f"{name}.en", f"{name}.de") for name in markup.SETS]
    sources = [
        source for pair in files for source, _ in setting.parallel(args.data, "markup", pair)
    ]
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        outputs = [r.text for r in client.translate_batch(sources, to="pt", format="xml")]
    sound = setting.share(sum(map(markup.is_sound, sources, outputs)), len(sources))
    setting.print_table(
        ["well formed, every tag kept", "elements emptied"],
        [[sound, sum(map(emptied, sources, outputs))]],
    )


def pages(pairs):
    """Twenty sentences a page, in paragraphs, with a link in every other sentence."""

    def linked(number, sentence):
        parts = sentence.replace("&", "&amp;").replace("<", "&lt;").split()
        if number % 2 and len(parts) > 6:
            parts[3], parts[5] = f'<a href="/{number}">{parts[3]}', f"{parts[5]}</a>"
        return f"<p>{' '.join(parts)}</p>\n"

    paragraphs = [linked(number, source) for number, (source, _) in enumerate(pairs)]
    return [("".join(paragraphs[at : at + 20]), "") for at in range(0, len(pairs), 20)]


def labels(data):
    pairs = projects.read(str(data / LABELS))
    return [(source, target) for source, target in pairs if len(source.split()) <= 4]


def compare(args, bundle, cell, html):
    os.sched_setaffinity(0, loading.cores(cell.cores))

    def speed(batch):
        with start_bergamot(args, batch, cell.cores, html) as peer:
            contest.run([peer], [cell.pairs[:2]], 1)
            return contest.run([peer], cell.calls, 1)[1][0]

    batch = max(BATCH_WORDS, key=speed) if len(cell.calls) == 1 else BATCH_WORDS[0]
    with (
        start_ours(bundle, cell.cores, html) as ours,
        start_bergamot(args, batch, cell.cores, html) as peer,
    ):
        _, rounds, figures = contest.take_turns(ours, peer, cell, args.repeats)
    os.sched_setaffinity(0, loading.CORES)
    speeds = [f"{statistics.median(each):,.0f}" for each in rounds]
    return [cell.name, *speeds, *figures, batch]


def main():
    parser = setting.parser(__doc__, [*(f"flores/{name}" for name in FLORES), LABELS])
    bergamot.add_argument(parser)
    parser.add_argument("--marian", default=sys.executable, help="a Python that has pymarian")
    parser.add_argument("--only", choices=("quality", "speed"))
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    subject = subjects.firefox(args)
    bundle, pairs = subject.bundle, subject.pairs
    setting.print_machine()
    if args.only != "speed":
        quality(
            args,
            {"int8": bundle, "fp32": setting.export(args.work, "fp32", str(subject.converted))},
            pairs,
        )
        tags(args, bundle)
    if args.only != "quality":
        cells = [
            (Cell("one at a time", [[pair] for pair in setting.spread(pairs, 100)], 1), False),
            (Cell("bulk", [pairs], 1), False),
            (Cell("HTML pages", [pages(pairs)], 1), True),
            (Cell("short labels", [labels(args.data)], 1), False),
            (Cell("bulk on two cores", [pairs], 1, 2), False),
        ]
        header = [
            "source words a second",
            "Wordferry",
            "Bergamot",
            *contest.HEADER[3:6],
            "Bergamot's batch",
        ]
        setting.print_table(header, [compare(args, bundle, *each) for each in cells])


if __name__ == "__main__":
    main()
