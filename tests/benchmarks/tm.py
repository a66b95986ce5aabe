"""Translates two projects with their memories: quality, leaks, and the cost of a large memory."""

import statistics
import subprocess
import time
from functools import partial
from itertools import chain, islice

import psutil
import sacrebleu

from benchmarks import gold, setting
from benchmarks.projects import FILES, read
from support.leaks import cases
from support.processes import COMMAND, environment, serve
from wordferry import Translator
from wordferry.text.reading import read_lines
from wordferry_client import Client

PROJECTS = ("oscar", "python-docs")
FILLERS = {"multi30k/train.en.gz": "utf-8", gold.HANSARDS[0]: "latin-1"}
ROUTE, FLAGS = {"source_language": "en", "to": "pt"}, ["--from", "en", "--to", "pt"]
LARGE, CASES, SEEDS, ROUNDS = 100_000, 300, 5, 3


def command(*words, stdin=""):
    run = partial(subprocess.run, capture_output=True, text=True, env=environment())
    done = run([*COMMAND, *map(str, words)], input=stdin)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def score(measure, model, pairs, *flags):
    """Through the command, with its defaults."""
    sources, references = zip(*pairs, strict=True)
    lines = command("translate", "--model", model, *FLAGS, *flags, stdin="\n".join(sources))
    return measure(lines, [references]).score


def quality(work, bundle, name, memory, test, flores):
    tuned = work / f"{name}-tuned"
    command(
        "train", "transformer", "--init", bundle, "-i", memory, *FLAGS, "--out", tuned, "--force"
    )
    ways = [(bundle, []), (bundle, ["--tm", memory]), (tuned, []), (tuned, ["--tm", memory])]
    for label, measure, pairs in (
        (f"{name}, chrF", sacrebleu.corpus_chrf, test),
        (f"FLORES with {name}'s memory, BLEU", sacrebleu.corpus_bleu, flores),
    ):
        yield [label, *(f"{score(measure, model, pairs, *flags):.2f}" for model, flags in ways)]


def leaks(client, name, memory):
    """Each sample draws from the same changes, so they overlap."""
    row = [name]
    for options in ({}, {"tm": memory}, {"tm": memory, "verify": False}):
        counts = []
        for changed in (cases(read(memory), CASES, seed) for seed in range(SEEDS)):
            results = client.translate_batch([case.text for case in changed], **ROUTE, **options)
            judged = zip(changed, results, strict=True)
            counts.append(sum(case.is_wrong(r.text) and not r.warnings for case, r in judged))
        row.append(", ".join(map(str, counts)))
    return row


def large_memory(args, bundle, memories):
    """The projects' pairs, and other English with the model's own translations."""
    if not (path := args.work / "large.tsv").exists():
        pairs = [pair for memory in memories for pair in read(memory)]
        fillers = map(read_lines, gold.paths(args.data, FILLERS), FILLERS.values())
        lines = dict.fromkeys(chain(*fillers))
        texts = islice(filter(str.strip, lines), LARGE - len(pairs))
        setting.note("Translating the filler of the large memory, once.")
        with Translator(bundle, workers=2) as translator:
            while some := [" ".join(text.replace('"', "").split()) for text in islice(texts, 2000)]:
                results = translator.translate_batch(some, **ROUTE, verify=False)
                pairs += zip(some, (each.text.replace('"', "") for each in results), strict=True)
        path.write_text("".join(f"{a}\t{b}\n" for a, b in [("en", "pt"), *pairs]))
    return path


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def costs(work, bundle, large, texts):
    """A new server, which has read none of the memory's sentences. One round."""
    with serve(bundle, "--tms", work / "tms") as server, Client(server.address) as client:
        process, stored = psutil.Process(server.process.pid), {"tm_ids": [large.stem]}

        def bulk(some, **options):
            return [each.text for each in client.translate_batch(some, **ROUTE, **options)]

        def singly(some, **options):
            return [client.translate(text, **ROUTE, **options).text for text in some]

        bulk(texts)
        before = process.memory_info().rss
        first, _ = timed(lambda: singly(["Hello, world."], **stored))
        ratios, results = [], []
        for way, some in ((singly, texts[::2]), (bulk, texts[1::2])):
            plain = min(timed(partial(way, some))[0] for _ in range(3))
            for options in (stored, stored, stored | {"adapt": False}):
                seconds, translated = timed(partial(way, some, **options))
                ratios.append(seconds / plain)
                results.append(translated)
        others = chain(bulk(texts[::2], **stored), singly(texts[1::2], **stored))
        differing = sum(a != b for a, b in zip(results[0] + results[3], others, strict=True))
        return [*ratios, first, (process.memory_info().rss - before) / 1e6, differing]


def main():
    args = setting.parser(__doc__, [*FILES, *FILLERS, "flores/dev.{en,pt}"]).parse_args()
    paths = gold.paths(args.data, FILES)
    tests, memories = [*map(read, paths[::2])], paths[1::2]
    files, flores = setting.firefox_files(args)
    bundle = setting.export(args.work, "int8", str(files))
    setting.print_machine()

    with Translator(bundle, device="cpu") as client:
        rows = [*map(partial(leaks, client), PROJECTS, memories)]
    header = [f"Wrong in silence, of {CASES}", "No memory", "Memory", "Memory, with no checks"]
    setting.print_table(header, rows)

    large = large_memory(args, bundle, memories)
    with Translator(bundle, device="cpu", tms=args.work / "tms") as client:
        count = client.update_tm(large.stem, large, **ROUTE).pair_count
    rows = []
    for name, pairs in [*zip(PROJECTS, tests, strict=True), ("FLORES", flores)]:
        texts = [source for source, _ in pairs]
        rounds = [costs(args.work, bundle, large, texts) for _ in range(ROUNDS)]
        *ratios, first, size, differing = zip(*rounds, strict=True)
        ways = (
            ", ".join(f"{statistics.median(r):.1f}" for r in own)
            for own in (ratios[:3], ratios[3:])
        )
        rows.append([name, *ways, f"{max(first):.1f}", f"{max(size):.0f}", sum(differing)])
    ways = [f"{way}: new, again, exact only" for way in ("One at a time", "In bulk")]
    header = [f"With {count:,} pairs", *ways, "First call (s)", "MB", "Changed by the batch"]
    setting.print_table(header, rows)
    one = partial(command, "translate", "--model", bundle, *FLAGS, "Hello, world.")
    seconds = [timed(partial(one, *flags))[0] for flags in ([], ["--tm", large])]
    print(
        "The command takes {:.1f} s for a sentence, and {:.1f} s with that file.\n".format(*seconds)
    )

    each = map(partial(quality, args.work, bundle), PROJECTS, memories, tests, [flores] * 2)
    header = ["", "No memory", "Memory", "Fine-tuned", "Fine-tuned, with the memory"]
    setting.print_table(header, [*chain(*each)])


if __name__ == "__main__":
    main()
