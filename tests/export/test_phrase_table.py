"""Phrase extraction and scoring, against their definitions."""

import math
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.phrases import consistent, corpus_links, text_of
from wordferry_export.phrase.extraction import build_table, extract
from wordferry_export.phrase.moses import moses_lines


@st.composite
def aligned(draw):
    source, target = (
        draw(st.lists(st.sampled_from(w), min_size=1, max_size=7)) for w in ("abc", "xyz")
    )
    link = st.tuples(st.integers(0, len(source) - 1), st.integers(0, len(target) - 1))
    return source, target, draw(st.sets(link, max_size=8))


corpora = st.lists(aligned(), min_size=1, max_size=5)


def prepared(corpus):
    text = text_of([(" ".join(source), " ".join(target)) for source, target, _ in corpus], ["x y"])
    return text, corpus_links(text, [links for *_, links in corpus])


def rows(table):
    split = (line.split(" ||| ") for line in moses_lines(table))
    return {(s, t): ([*map(float, scores.split())], links) for s, t, scores, links in split}


@settings(max_examples=200)
@given(corpora, st.integers(1, 8))
def test_extraction_finds_exactly_the_consistent_pairs(corpus, longest):
    text, links = prepared(corpus)
    expected = [
        [s + a, s + b, t + c, t + d]
        for s, t, (source, target, own) in zip(
            text.source.starts, text.target.starts, corpus, strict=False
        )
        for a, b, c, d in consistent(len(source), len(target), own, longest)
    ]
    found = extract(text.source, text.parallel_target, links, longest)
    assert sorted(found.tolist()) == sorted(expected)


def word_probabilities(corpus):
    counts = Counter()
    for source, target, links in corpus:
        counts.update((source[i], target[j]) for i, j in links)
        counts.update((w, None) for i, w in enumerate(source) if all(i != a for a, _ in links))
        counts.update((None, w) for j, w in enumerate(target) if all(j != b for _, b in links))
    return {
        (a, b): n / sum(m for (_, c), m in counts.items() if c == b) for (a, b), n in counts.items()
    }


def lexical(probabilities, words, others, links, span):
    partners = ([others[j] for k, j in links if k == i] or [None] for i in span)
    means = (
        sum(probabilities[words[i], p] for p in ps) / len(ps)
        for i, ps in zip(span, partners, strict=True)
    )
    return math.prod(means)


@settings(max_examples=100)
@given(corpora, st.integers(1, 5))
def test_scores_are_relative_frequencies_and_lexical_weights(corpus, longest):
    flipped = [(target, source, {(j, i) for i, j in links}) for source, target, links in corpus]
    reverse, forward = word_probabilities(corpus), word_probabilities(flipped)
    seen = defaultdict(list)
    for (source, target, links), (*_, back) in zip(corpus, flipped, strict=True):
        for a, b, c, d in consistent(len(source), len(target), links, longest):
            inside = sorted((j - c, i - a) for i, j in links if a <= i < b)
            seen[" ".join(source[a:b]), " ".join(target[c:d])].append(
                (
                    lexical(reverse, source, target, links, range(a, b)),
                    lexical(forward, target, source, back, range(c, d)),
                    " ".join(f"{i}-{j}" for j, i in inside),
                )
            )
    found = rows(build_table(*prepared(corpus), longest, 1000))
    assert found.keys() == seen.keys()
    for pair, (scores, links) in found.items():
        totals = [sum(len(o) for p, o in seen.items() if p[side] == pair[side]) for side in (1, 0)]
        assert scores[::2] == pytest.approx([len(seen[pair]) / total for total in totals], 1e-4)
        assert (*(pytest.approx(score, 1e-4) for score in scores[1::2]), links) in seen[pair]
        assert scores[1] * scores[3] == pytest.approx(max(a * b for a, b, _ in seen[pair]), 1e-4)


def test_only_the_likeliest_translations_are_kept():
    corpus = [(["a"], [word], {(0, 0)}) for word in "zxxxyy"]
    found = rows(build_table(*prepared(corpus), 3, 2))
    assert {pair: scores[2] for pair, (scores, _) in found.items()} == pytest.approx(
        {("a", "x"): 3 / 6, ("a", "y"): 2 / 6}, 1e-4
    )


def test_moses_lines_are_sorted_and_keep_their_separators():
    text = text_of([("a ||| [b]", "x | y")])
    links = corpus_links(text, [[(0, 0), (1, 1), (2, 1), (3, 1), (5, 2)]])
    lines = list(moses_lines(build_table(text, links, 7, 9)))
    assert lines == sorted(lines, key=str.encode)
    assert "a ||| x ||| 1 1 1 1 ||| 0-0" in lines
    assert all(line.count("|") == 9 and "[" not in line for line in lines)


def test_accents_count_alike_however_they_are_encoded():
    assert text_of([("a", "gru\u0308n"), ("a", "grün")], ["gru\u0308n"]).target_words == ["grün"]


def test_a_first_word_gets_the_case_that_it_has_elsewhere():
    text = text_of([("a", t) for t in ("Der Hund", "„Der Ball“", "Hund und der Ball", "Anna")])
    words = [text.target_words[token] for token in text.target.tokens]
    assert " ".join(words) == "der Hund „￭ der Ball ￭“ Hund und der Ball Anna"
