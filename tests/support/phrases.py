"""Small phrase-based models, and plain readings of the definitions that they follow."""

import math
import random
from functools import cache

import numpy as np

from support.training import side_flags, write_sides
from wordferry.models.phrase.search import language_scores
from wordferry.text.tables.corpus import TextPair
from wordferry_export.phrase.arpa import arpa_lines
from wordferry_export.phrase.kneser_ney import estimate
from wordferry_export.phrase.text import read_text

NOUNS = {"cat": "Katze", "dog": "Hund", "bird": "Vogel", "horse": "Pferd", "ice cream": "Eis"}
NOUNS |= {"tree": "Baum", "house": "Haus", "girl": "Mädchen", "boy": "Junge", "moon": "Mond"}
VERBS = {"sees": "sieht", "wants": "will", "finds": "findet", "looks for": "sucht"}
COLOURS = {"": "", "red ": "rot ", "green ": "grün ", "old ": "alt "}
UNSEEN = 60


@cache
def verb_final(count=1200):
    """Distinct pairs of an invented language, with the verb last and its own punctuation."""
    generator, pairs = random.Random(0), {}

    def noun():
        colour, name = generator.choice([*COLOURS]), generator.choice([*NOUNS])
        return f"the {colour}{name}", f"das {COLOURS[colour]}{NOUNS[name]}"

    while len(pairs) < count:
        (subject, who), (thing, what), verb = noun(), noun(), generator.choice([*VERBS])
        if who.split()[-1] == what.split()[-1]:
            continue  # no aligner can tell which is which
        if generator.random() < 0.2:
            thing, what = f'"{thing}"', f"„{what}“"
        stop, end = generator.choice([(".", "."), ("!", " !")])
        pairs[f"T{subject[1:]} {verb} {thing}{stop}"] = f"D{who[1:]} {what} {VERBS[verb]}{end}"
    return list(pairs.items())


def phrase_arguments(folder, *flags):
    """Trains into folder/phrase, on all but the first `UNSEEN` pairs. Later flags win."""
    source, target = write_sides(folder, verb_final()[UNSEEN:], languages=("en", "de"))
    sides = [*side_flags(source, target, flags), "--from", "en", "--to", "de"]
    return [
        "train",
        "phrase",
        *sides,
        "--out",
        folder / "phrase",
        "--threads",
        1,
        "--rounds",
        2,
        *flags,
    ]


def text_of(pairs, extra=()):
    return read_text([TextPair(*pair) for pair in pairs], extra, 100)


def language_model(lines, order):
    text = text_of([("a", line) for line in lines])
    return estimate(text.target_words, text.target, order)


def random_lines(seed, count, words, longest=8):
    generator = random.Random(seed)
    vocabulary, weights = [f"w{i}" for i in range(words)], [1 / (i + 1) for i in range(words)]
    sizes = (generator.randint(1, longest) for _ in range(count))
    return [" ".join(generator.choices(vocabulary, weights, k=size)) for size in sizes]


class Backoff:
    """Scores by the ARPA rule, from a file's lines."""

    def __init__(self, lines):
        rows = ([*line.split("\t"), "0"] for line in lines if "\t" in line)
        self.entries = {tuple(row[1].split()): (float(row[0]), float(row[2])) for row in rows}

    @classmethod
    def of(cls, model):
        return cls(arpa_lines(model))

    def word(self, history, word):
        if (*history, word) in self.entries:
            return self.entries[*history, word][0] * math.log(10)
        return self.entries.get(history, (0, 0))[1] * math.log(10) + self.word(history[1:], word)

    def sentence(self, words):
        known = ("<s>", *(word if (word,) in self.entries else "<unk>" for word in words), "</s>")
        return [self.word(known[:index], known[index]) for index in range(1, len(known))]


def our_scores(model, words):
    """ln P of each word of a sentence and of its end, as the decoder finds it."""
    ids, automaton = {word: index for index, word in enumerate(model.words)}, model.automaton()
    row = [ids.get(word, ids["<unk>"]) for word in (*words, "</s>")]
    return language_scores(automaton, automaton.start, np.array([row], np.int32))[0].tolist()


def consistent(sources, targets, links, longest):
    """Every (source start, end, target start, end) that holds a link, and that none leaves."""

    def spans(count):
        return [
            range(a, b) for a in range(count) for b in range(a + 1, min(a + longest, count) + 1)
        ]

    return [
        (source.start, source.stop, target.start, target.stop)
        for source in spans(sources)
        for target in spans(targets)
        if any(i in source for i, _ in links)
        and all((i in source) == (j in target) for i, j in links)
    ]


def corpus_links(text, alignments):
    offsets = zip(text.source.starts, text.target.starts, alignments, strict=False)
    return np.array([(s + i, t + j) for s, t, links in offsets for i, j in links], int).reshape(
        -1, 2
    )
