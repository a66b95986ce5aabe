"""The stack decoder against exhaustive search, and the words that it reads and writes."""

import math
import random
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.engines import decode
from support.phrases import Backoff, corpus_links, random_lines, text_of
from wordferry.engine.backend import Job
from wordferry.models.phrase import words as spelling
from wordferry.models.phrase.backend import PhraseBackend
from wordferry.models.phrase.decoder import FEATURES, Decoder, Pruning, cased
from wordferry.models.phrase.table import SCORES
from wordferry.models.phrase.words import WordTokenizer
from wordferry_export.phrase.extraction import build_table
from wordferry_export.phrase.kneser_ney import estimate
from wordferry_export.phrase.moses import moses_lines
from wordferry_export.phrase.tuning import UNTUNED

NO_PRUNING = Pruning(stack_size=10**9, options=10**9, margin=1e9)


def random_model(seed):
    generator = random.Random(seed)
    pairs = list(zip(random_lines(seed, 12, 4, 4), random_lines(seed + 1, 12, 5, 4), strict=True))
    sizes = [[len(side.split()) for side in pair] for pair in pairs]
    links = [
        {(i, generator.randrange(b)) for i in range(a) if generator.random() < 0.8}
        for a, b in sizes
    ]
    text = text_of(pairs)
    table = build_table(text, corpus_links(text, links), 3, 2)
    return table, estimate(text.target_words, text.target, 3)


def every_translation(table, model, source, weights, limit):
    """The best score of each, over every way to cut the source and order its phrases."""
    entries = [line.split(" ||| ") for line in moses_lines(table)]
    language, found = Backoff.of(model), {}

    def options(phrase):
        own = [(t.split(), map(float, p.split())) for s, t, p, _ in entries if s.split() == phrase]
        scored = [
            (t, sum(weights[n] * math.log(p) for n, p in zip(SCORES, ps, strict=True)))
            for t, ps in own
        ]
        return scored or [(phrase, weights["copied"])] * (len(phrase) == 1)

    spans = [range(a, b) for a in range(len(source)) for b in range(a + 1, len(source) + 1)]
    choices = [
        (span, *option) for span in spans for option in options(source[span.start : span.stop])
    ]

    def extend(left, previous_end, words, score):
        if not left:
            score += weights["language_model"] * sum(language.sentence(words))
            found[words] = max(score, found.get(words, -math.inf))
        for span, target, own in choices:
            jump, rest = abs(span.start - previous_end - 1), left - {*span}
            if {*span} <= left and jump <= limit and span.stop - min(rest, default=99) <= limit:
                own += weights["distortion"] * jump + weights["words"] * len(target)
                extend(rest, span[-1], (*words, *target), score + own + weights["phrases"])

    extend({*range(len(source))}, -1, (), 0.0)
    return found


def total(derivation, weights):
    return derivation.features.sum(axis=0) @ [weights[name] for name in FEATURES]


@settings(max_examples=80)
@given(st.integers(0, 9999), st.integers(1, 5), st.integers(0, 5))
def test_without_pruning_it_finds_what_exhaustive_search_does(seed, length, limit):
    generator, tables = random.Random(seed), random_model(seed)
    source = generator.choices(["w0", "w1", "w2", "w3", "w4", "new"], [4, 3, 2, 2, 1, 1], k=length)
    weights = {name: generator.uniform(-0.5, 1) for name in FEATURES}
    expected = every_translation(*tables, source, weights, limit)
    found = Decoder(*tables, limit).translate(source, weights, NO_PRUNING, n_best=20)
    scores = [total(derivation, weights) for derivation in found]
    assert scores == pytest.approx(sorted(expected.values(), reverse=True)[:20], abs=1e-3)
    assert scores == pytest.approx([expected.pop(tuple(d.words)) for d in found], abs=1e-3)


@settings(max_examples=40)
@given(st.integers(0, 9999), st.integers(1, 256), st.sampled_from([0, 2, 6, 60]), st.integers(1, 3))
def test_however_hard_it_prunes_each_word_is_translated_once(seed, length, limit, stack_size):
    generator = random.Random(seed)
    source = generator.choices(["w0", "w1", "w2", "w3", "new"], k=length)
    kept = tuple(sorted(generator.sample(range(length + 1), 2)))
    weights = UNTUNED | {"distortion": generator.uniform(-1, 1)}
    decoder = Decoder(*random_model(seed), limit)
    [found] = decoder.translate(source, weights, Pruning(stack_size, 1, 0), kept=[kept])
    assert sorted(i for span in found.spans for i in range(*span)) == list(range(length))
    assert found.targets[found.spans.index(kept)] == source[slice(*kept)]
    assert found.features[:, FEATURES.index("distortion")].max() <= limit


def test_the_future_cost_keeps_an_easy_word_from_going_first():
    text = text_of([("hard", f"t{n}") for n in range(20)] + [("easy", "leicht")] * 20)
    table = build_table(text, np.repeat(np.arange(40)[:, None], 2, axis=1), 1, 20)
    decoder = Decoder(table, estimate(text.target_words, text.target, 2), 6)
    [found] = decoder.translate(
        ["hard", "easy"], UNTUNED | {"language_model": 0}, Pruning(stack_size=1)
    )
    assert found.spans == [(0, 1), (1, 2)]


def test_an_abbreviation_is_not_the_word_that_it_spells():
    text = text_of([("WHO", "OMS"), ("who", "qui"), ("us", "nous"), ("never", "jamais")])
    table = build_table(text, np.repeat(np.arange(4)[:, None], 2, axis=1), 1, 9)
    decoder = Decoder(table, estimate(text.target_words, text.target, 2), 0)
    [found] = decoder.translate(["Who", "WHO", "US", "NEVER"], UNTUNED, Pruning())
    assert found.words == ["qui", "OMS", "US", "jamais"]


def test_many_equal_paths_do_not_slow_the_n_best_list():
    text = text_of([("a", "x"), ("a", "y")])
    table = build_table(text, np.array([[0, 0], [1, 1]]), 1, 2)
    decoder = Decoder(table, estimate(text.target_words, text.target, 2), 0)
    found = decoder.translate(["a"] * 200, UNTUNED, Pruning(), n_best=16)  # of 2 ** 200
    assert len({tuple(derivation.words) for derivation in found}) == 16


@given(
    st.text(st.sampled_from("aß1 .,:'„|[￭&#;\0\x1cि्\u200d猫🎉<s>") | st.characters(codec="utf-8"))
)
def test_words_join_to_the_text_again(text):
    tokenizer = spelling.WordTokenizer()
    spans = tokenizer.spans(text)
    gaps = [" " * (i > 0 and spans[i - 1][1] < start) for i, (start, _) in enumerate(spans)]
    expected = "".join(gap + text[slice(*span)] for gap, span in zip(gaps, spans, strict=True))
    assert expected.split() == text.split()
    assert tokenizer.decode(tokenizer.encode(text)) == expected


def test_the_spelling_is_that_of_stored_bundles():
    words = spelling.split("„T-Shirts“, 1,5 m [a|b] हिंदी। 猫が Tom’s EU")
    assert " ".join(map(spelling.key, words)) == (
        '"￭ t ￭-￭ shirts ￭" ￭, 1,5 m &#91;￭ a ￭&#124;￭ b ￭&#93; हिंदी ￭। 猫 ￭が tom ￭\'￭ s EU'
    )


@pytest.mark.parametrize(
    ("source", "written", "expected"),
    [
        ("The dog", "„der Hund“", "„Der Hund“"),
        ("the dog", "der Hund", "der Hund"),
        ("कुत्ता", "the dog", "The dog"),
        ("Two dogs", "2 hunde", "2 hunde"),
        ("Phones", "iPhones", "iPhones"),
    ],
)
def test_a_translation_opens_as_its_source_does(source, written, expected):
    assert spelling.join(cased(spelling.split(written), spelling.split(source))) == expected


@pytest.mark.parametrize(
    ("wrong", "source", "expected", "omitted"),
    [
        ([("red hat", "Hut")], "red hat", "roter Hut", ()),
        ([("red hat", "Kardinalswürde")], "red hat", "Kardinalswürde", ()),
        ([(f"{a}red hat{b}", f"{a}Hut{b}") for a in ("", "x ", "y x ") for b in ("", " z")],
         "y x red hat z", "y x Hut z", ("red",)),
    ],
)  # fmt: skip
def test_a_phrase_that_leaves_a_word_out_is_replaced_or_named(wrong, source, expected, omitted):
    pairs = [("red", "roter"), ("hat", "Hut"), *wrong * 9]
    links = [[(0, 0)]] * 2 + 9 * [
        [(i, i - (i > a.split().index("red"))) for i in range(len(a.split()))] for a, _ in wrong
    ]
    text = text_of(pairs)
    table = build_table(text, corpus_links(text, links), 5, 20)
    decoder = Decoder(table, estimate(text.target_words, text.target, 2), 0)
    job = Job(source=WordTokenizer().encode(source), max_length=9)
    with closing(PhraseBackend(decoder, UNTUNED | {"phrases": -20}, 1, 9)) as backend:
        [[best]] = decode(backend, [job])
    assert (WordTokenizer().decode(best.tokens), best.omitted) == (expected, omitted)
