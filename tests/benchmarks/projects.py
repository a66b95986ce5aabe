"""Translates two projects' strings, and counts what the checks repair, spoil, warn of and miss."""

from pathlib import Path

import sacrebleu

from benchmarks import gold, setting
from support.firefox import fetch_students
from support.invariants import broken
from support.processes import serve
from wordferry.text.reading import read_lines
from wordferry_client import Client

FILES = [
    f"projects/{p}.{part}.tsv" for p in ("oscar", "python-docs") for part in ("test", "memory")
]
HEADER = [
    "Strings",
    "Pair",
    "Count",
    "chrF",
    "Made right, made wrong",
    "Warned",
    "Broken in silence",
]


def read(path):
    return [line.split("\t")[:2] for line in read_lines(path)][1:]


def measure(client, pairs, source, to):
    """A translation is right if it is its reference. There are none in German."""
    sources, references = zip(*pairs, strict=True)
    plain, results = (
        client.translate_batch(sources, source_language=source, to=to, verify=verify)
        for verify in (False, True)
    )
    before, after = ([result.text for result in each] for each in (plain, results))
    silent = [(s, r.text) for s, r in zip(sources, results, strict=True) if not r.warnings]
    missed = [(*pair, broken(*pair)) for pair in silent if broken(*pair)]
    for each in missed:
        setting.note(f"{source}-{to}: {each}")
    changes = [(b == r, a == r) for b, a, r in zip(before, after, references, strict=True)]
    scores = (sacrebleu.corpus_chrf(each, [references]).score for each in (before, after))
    quality = [
        " → ".join(f"{score:.2f}" for score in scores),
        f"{changes.count((False, True))}, {changes.count((True, False))}",
    ]
    warned = f"{1 - len(silent) / len(pairs):.1%}"
    return [len(pairs), *(["", ""] if to == "de" else quality), warned, len(missed)]


def main():
    args = setting.parser(__doc__, FILES).parse_args()
    sets = {Path(path).stem: read(path) for path in gold.paths(args.data, FILES)}
    args.work.mkdir(parents=True, exist_ok=True)
    fetch_students(args.work)
    models = [setting.MODEL, str(args.work / "enpt"), str(args.work / "pten")]
    bundles = [setting.export(args.work, "int8", model) for model in models]
    rows = []
    with serve(*bundles, "--device", "cpu") as server, Client(server.address) as client:
        for name, pairs in sets.items():
            for source, to in (("en", "pt"), ("pt", "en"), ("en", "de"), ("pt", "de")):
                own = pairs if source == "en" else [pair[::-1] for pair in pairs]
                if to != "de" or name.endswith("test"):
                    rows.append([name, f"{source}→{to}", *measure(client, own, source, to)])
    setting.print_table(HEADER, rows)


if __name__ == "__main__":
    main()
