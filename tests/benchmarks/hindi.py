"""Trains English to Hindi on a small corpus, and looks at its scores, links and agreement."""

import gzip
import re
import zlib
from collections import Counter
from xml.etree import ElementTree

from benchmarks import setting, trained
from support.parallel import links_of
from support.processes import serve
from support.training import write_sides
from wordferry.text.files import read_lines
from wordferry_client import Client

FILES = ("en-hi/tatoeba.en-hi.2025-02-11.tsv.gz", "en-hi/tico19.all.en-hi.tmx.gz")
MINUTES = 20
PAIR = ("--from", "en", "--to", "hi")

VERBS = ("जाता", "जाती")  # "goes", masculine and feminine
SUBJECTS = (("Ram", "Sita"), ("Tom", "Mary"), ("My brother", "My sister"), ("The boy", "The girl"))
PLACES = ("to school", "home", "to the market", "to work", "to Delhi")
CLAUSES = {
    "None": [""],
    "Short": [f", who {clause}," for clause in ("is tall", "is here", "is tired", "is rich")],
    "Long": [
        ", who has a big house near the river,",
        ", who has a lot of friends in this city,",
        ", who likes music and old books very much,",
        ", who was at the party with us last night,",
    ],
}


def corpora(data):
    columns = (line.split("\t") for line in read_lines(str(data / FILES[0])))
    with gzip.open(data / FILES[1]) as file:
        units = ElementTree.parse(file).iter("tu")
    return {
        "Tatoeba": [(english, hindi) for _, english, _, hindi in columns],
        "TICO-19": [tuple(" ".join(seg.text.split()) for seg in u.iter("seg")) for u in units],
    }


def part(pair):
    """By the English words alone, so that a sentence and its repeats stay together."""
    bucket = zlib.crc32(" ".join(re.findall(r"\w+", pair[0].casefold())).encode()) % 100
    return "test" if bucket < 6 else "dev" if bucket < 9 else "train"


def agreement(client, subjects, clauses):
    """How often the last form of "goes" has the subject's gender, the other one, or neither."""
    found = Counter()
    for subject, verb in zip(subjects, VERBS, strict=True):
        sources = [f"{subject}{clause} goes {place}." for clause in clauses for place in PLACES]
        results = client.translate_batch(sources, to="hi")
        setting.note(f"{sources[0]} → {results[0].text}")
        for result in results:
            last = re.findall("|".join(VERBS), result.text)[-1:]
            found["neither" if not last else "right" if last == [verb] else "wrong"] += 1
    return " / ".join(str(found[outcome]) for outcome in ("right", "wrong", "neither"))


def main():
    args = trained.parser(__doc__, FILES).parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    texts = corpora(args.data)

    def files(wanted, names, prefix=""):
        pairs = [pair for name in names for pair in texts[name] if part(pair) == wanted]
        source, target = write_sides(args.work, pairs, f"{wanted}-{names[0]}", ("en", "hi"))
        return [f"--{prefix}source", source, f"--{prefix}target", target]

    text = [*files("train", [*texts]), *files("dev", [*texts], "dev-"), *PAIR]
    bundle = trained.train(args, "en-hi", "transformer", *text, "--minutes", MINUTES)
    with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
        rows = []
        for name in texts:
            scores = trained.evaluate(server, "en-hi", *files("test", [name]), *PAIR)
            rows.append(
                [name, scores["sentences"], *(f"{scores[m]:.1f}" for m in ("chrf", "bleu"))]
            )
        setting.print_machine("torch", "onnxruntime", "sacrebleu")
        setting.print_table(["Held out", "Pairs", "chrF", "BLEU"], rows)
        rows = [
            [" and ".join(subjects), *(agreement(client, subjects, c) for c in CLAUSES.values())]
            for subjects in SUBJECTS
        ]
        setting.print_table(["Right / wrong / neither", *CLAUSES], rows)
        held_out = [pair for pair in texts["Tatoeba"] if part(pair) == "test"]
        for source, target in setting.spread(held_out, 8):
            sides = source.split(), target.split()
            found = client.align(*sides, source_language="en", to="hi")
            named = (f"{sides[0][i]}–{sides[1][j]}" for i, j in sorted(links_of(found)))
            print(f"{source} ||| {target}: {', '.join(named)}")


if __name__ == "__main__":
    main()
