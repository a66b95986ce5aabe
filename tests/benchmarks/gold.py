"""The alignment benchmarks' data, and their scores."""

import sys
from dataclasses import dataclass

from wordferry.report.gold import Gold, Predicted
from wordferry.text.tables.corpus import read_pairs, read_parallel, split_words

FRENCH = ("align/enfr.src-tgt", "align/enfr.gold")
HINDI = ("align/enhi.test.eng", "align/enhi.test.hin", "align/enhi.test.eng.hin.wa")
HANSARDS = ("hansards/hansards.e.gz", "hansards/hansards.f.gz")
DEVELOPMENT_PAIRS = 40  # settings were chosen on these, so they are never scored


@dataclass
class GoldSet:
    pairs: list  # of (source words, target words)
    numbers: list
    gold: Gold

    def score(self, links):
        predicted = [
            Predicted(number, len(source), len(target), found)
            for number, (source, target), found in zip(self.numbers, self.pairs, links, strict=True)
        ]
        return self.gold.score(predicted, 1)

    def error_rate(self, links):
        return f"{100 * self.score(links).error_rate:.1f}"


def paths(data, names):
    for name in names:
        if not (data / name).is_file():
            sys.exit(f"{data} lacks {name}. docs/benchmarks.md says where to get it.")
    return [str(data / name) for name in names]


def words(pairs):
    return [(split_words(pair.source), split_words(pair.target)) for pair in pairs]


def french(data, work):
    text, _ = paths(data, FRENCH)
    pairs = list(read_pairs(text, None))[DEVELOPMENT_PAIRS:]
    work.mkdir(parents=True, exist_ok=True)
    scored = (data / FRENCH[1]).read_text().splitlines(keepends=True)[DEVELOPMENT_PAIRS:]
    (links := work / "enfr.test.gold").write_text("".join(scored))
    return GoldSet(words(pairs), [None] * len(pairs), Gold(str(links), None))


def hindi(data):
    english, target, links = paths(data, HINDI)
    pairs = list(read_parallel(english, target, None))
    return GoldSet(words(pairs), [pair.number for pair in pairs], Gold(links, None))


def links_of(alignments):
    return [{(link.source_index, link.target_index) for link in a.links} for a in alignments]


def parse_links(lines):
    return [{tuple(map(int, link.split("-"))) for link in line.split()} for line in lines]
