"""Finding words in a text, and going from a model's tokens back to them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wordferry.align.attention import _windows as attention_windows
from wordferry.base.errors import InputTooLongError, InvalidFieldError
from wordferry.models.embedding import _windows as embedding_windows
from wordferry.models.links.path import near_path
from wordferry.models.links.tokens import Tokens, to_words
from wordferry.text.words import segment


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Peter slept early.", ["Peter", "slept", "early", "."]),
        ("पीटर जल्दी सोया।", ["पीटर", "जल्दी", "सोया", "।"]),
        ("don't pay $1,000.50!", ["don't", "pay", "$", "1,000.50", "!"]),
        ("le cafe\u0301,\u00a0noir", ["le", "cafe\u0301", ",", "noir"]),
        ("𠀀我们喜欢iPhone。", ["𠀀", "我们", "喜欢", "iPhone", "。"]),
        ("東京タワーに行く", ["東京タワー", "に", "行く"]),
        ("ผมชอบกินข้าว", ["ผม", "ชอบ", "กิน", "ข้าว"]),
        ("hi👩‍👩‍👧 there", ["hi", "👩‍👩‍👧", "there"]),
        (" \t\r\n\u200b", []),
    ],
)
def test_raw_text_is_split_at_word_boundaries(text, words):
    assert segment("source", text).words() == words


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\u200b\ufeff")))
def test_splitting_loses_nothing_but_space(text):
    assert "".join(segment("source", text).words()) == "".join(text.split())


@given(st.lists(st.text("ab🎉 \u00a0", min_size=1), min_size=1))
def test_the_callers_words_are_kept_as_they_are(words):
    found = segment("source", "", words)
    assert (found.text, found.words()) == (" ".join(words), words)
    starts = [sum(len(word) + 1 for word in words[:index]) for index in range(len(words))]
    assert [start for start, _ in found.spans] == starts


def test_the_callers_words_are_found_in_the_callers_text():
    assert segment("source", "🎉 a,  a", ["a", ",", "a"]).spans == [(2, 3), (3, 4), (6, 7)]


@pytest.mark.parametrize(
    ("text", "words", "kind", "message"),
    [
        ("a b", ["b", "a"], InvalidFieldError, r"target\.words\[1\] is 'a', which the text"),
        ("", ["a", ""], InvalidFieldError, r"target\.words\[1\] is empty"),
        ("a " * 4097, [], InputTooLongError, "more than 4,096 words"),
        ("a" * 70_000, [], InputTooLongError, "more than 65,536 characters"),
    ],
)
def test_a_bad_side_is_refused_by_name(text, words, kind, message):
    with pytest.raises(kind, match=message):
        segment("target", text, words)


def test_tokens_are_pooled_into_every_word_that_they_overlap():
    # The first word has two tokens, the lone space belongs to none, and '."' is two words.
    source = Tokens(
        segment("source", 'ab c."'), [0] * 5, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 6)], []
    )
    target = Tokens(segment("target", "", ["x", "\u200b"]), [0], [(0, 1)], [(0, 1)])
    found = to_words(np.array([[1.0], [2], [50], [4], [1]]), 1, source, target, "m", False)
    np.testing.assert_allclose(found.forward, [[0.3, 0], [0.4, 0], [0.1, 0], [0.1, 0]])
    np.testing.assert_allclose(found.reverse[:, 0], [3 / 4, 4 / 5, 1 / 2, 1 / 2])
    assert [(w.source_span, w.target_span) for w in found.warnings] == [(None, (0, 1))]


@given(st.integers(1, 3000), st.integers(8, 600))
def test_an_encoders_windows_fit_it_and_keep_each_token_once(length, size):
    tokens, windows = range(length), embedding_windows(length, size)
    assert [token for read, kept in windows for token in tokens[read][kept]] == list(tokens)
    assert max(len(tokens[read]) for read, _ in windows) == min(size, length)


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(1, 300), st.integers(1, 300))
def test_a_decoders_windows_fit_it_and_answer_for_each_token_once(sources, targets, rows, columns):
    windows = attention_windows(sources, targets, rows, columns)
    assert [t for _, _, kept in windows for t in range(targets)[kept]] == list(range(targets))
    for source, read, kept in windows:
        assert 0 < len(range(sources)[source]) <= rows
        assert read.start <= kept.start < kept.stop <= read.stop <= read.start + columns
    if 2 * sources <= rows * targets:  # else there are too few target tokens to go round
        assert {s for source, _, _ in windows for s in range(sources)[source]} == {*range(sources)}


def test_a_long_pairs_repeated_word_follows_its_neighbours():
    weights = np.eye(200, dtype=np.float32)
    weights[30, 150] = weights[150, 30] = 2
    assert near_path(weights, 0.01).argmax(axis=1).tolist() == list(range(200))
