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
from wordferry.text.reading import read_lines
from wordferry_client import Client

FILES = ("en-hi/tatoeba.en-hi.2025-02-11.tsv.gz", "en-hi/tico19.all.en-hi.tmx.gz")
RUNS = {"en-hi": ("transformer", "--minutes", 20), "en-hi-phrase": ("phrase",)}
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


def show_examples(client, model, pairs):
    for source, target in setting.spread(pairs, 8):
        sides = source.split(), target.split()
        found = client.align(*sides, source_language="en", to="hi", model=model)
        named = (f"{sides[0][i]}–{sides[1][j]}" for i, j in sorted(links_of(found)))
        print(f"{source} ||| {target}: {', '.join(named)}")
        result = client.translate(source, to="hi", model=model)
        used = (p for sentence in result.sentences for p in sentence.hypotheses[0].phrases)
        print(f"  {result.text}", *(f"[{p.source} → {p.target}]" for p in used))


def main():
    parser = trained.parser(__doc__, FILES)
    parser.add_argument("--only", action="append", choices=RUNS, help="may be repeated")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    texts = corpora(args.data)

    def files(wanted, names, prefix=""):
        pairs = [pair for name in names for pair in texts[name] if part(pair) == wanted]
        source, target = write_sides(args.work, pairs, f"{wanted}-{names[0]}", ("en", "hi"))
        return [f"--{prefix}source", source, f"--{prefix}target", target]

    text = [*files("train", [*texts]), *files("dev", [*texts], "dev-"), *PAIR]
    setting.print_machine("torch", "sacrebleu")
    for model in args.only or RUNS:
        bundle = trained.train(args, model, *RUNS[model], *text)
        with serve(bundle, "--device", "cpu") as server, Client(server.address) as client:
            rows = []
            for name in texts:
                found = trained.evaluate(server, model, *files("test", [name]), *PAIR)
                scores = (f"{found[metric]:.1f}" for metric in ("chrf", "bleu"))
                rows.append([name, found["sentences"], *scores])
            setting.print_table([model, "Pairs", "chrF", "BLEU"], rows)
            rows = [
                [" and ".join(pair), *(agreement(client, pair, c) for c in CLAUSES.values())]
                for pair in SUBJECTS
            ]
            setting.print_table(["Right / wrong / neither", *CLAUSES], rows)
            show_examples(client, model, [p for p in texts["Tatoeba"] if part(p) == "test"])


if __name__ == "__main__":
    main()
