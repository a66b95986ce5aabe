"""Language tags and the tokenizer."""

import gc

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langcodes import Language

from wordferry.base.languages import closest, normalize
from wordferry.models.families import open_bundle
from wordferry.models.tokenizer import Tokenizer


@pytest.mark.parametrize(
    ("wanted", "offered", "expected"),
    [
        ("de-CH", ["fr", "de"], "de"),
        ("DE_at", ["de-CH", "de"], "de"),
        ("deu", ["de"], "de"),
        ("pt-br", ["pt", "pt-BR"], "pt-BR"),
        ("pt", ["pt-BR"], "pt-BR"),
        ("zh", ["zh-Hant", "cmn-Hans"], "cmn-Hans"),
        ("zh-TW", ["zh-Hans", "zh-Hant"], "zh-Hant"),
        ("zh-TW", ["zh-Hans"], None),
        ("ko-KR", ["ko-Hang"], "ko-Hang"),
        ("tw", ["ak-Latn", "tw-Latn"], "tw-Latn"),
        ("no", ["nn", "nb"], "nb"),
        ("nb-NO", ["no"], "no"),
        ("ms", ["id"], None),
        ("gsw", ["de"], None),
        ("fa", ["fa-AF", "pes-Arab"], "pes-Arab"),
        ("fa-IR", ["fa-AF", "pes-Arab"], "pes-Arab"),
        ("prs", ["pes-Arab", "fa-AF"], "fa-AF"),
        ("pa-Arab", ["pa"], None),
        ("pa-PK", ["pa"], None),
        ("bs-Cyrl", ["bs"], None),
        ("bs-Latn", ["bs-Cyrl"], None),
        ("hi-Latn", ["hi"], None),
        ("zh-TW", ["zh"], None),
        ("sr", ["sr-Latn"], "sr-Latn"),
    ],
)
def test_a_tag_finds_its_closest_match(wanted, offered, expected):
    assert closest(normalize(wanted), offered) == expected


def test_a_model_of_plain_chinese_reads_both_kinds_of_character():
    assert closest("zh-TW", ["zh"], reading=True) == "zh"
    assert closest("pa-Arab", ["pa"], reading=True) is None


@pytest.mark.parametrize("text", ["German", "", "und", "de de", "d", "de-" + "x" * 99, "dé"])
def test_other_text_is_not_a_tag(text):
    assert normalize(text) is None


@given(st.text("deEN-_x1* \n", max_size=12) | st.text(max_size=8))
def test_any_text_is_either_refused_or_matches_itself(text):
    tag = normalize(text)
    assert tag is None or closest(tag, ["qaa", tag]) == tag


@pytest.fixture(scope="module")
def tokenizer(bundle_of):
    bundle = bundle_of("t5")
    files = msgspec.structs.replace(bundle.manifest.target_vocabulary, tight_punctuation=True)
    return Tokenizer.load(bundle, files)


def test_a_checkpoint_that_asks_for_it_gets_no_space_before_closing_punctuation(t5_small):
    bundle = open_bundle(t5_small)
    tokenizer = Tokenizer.load(bundle, bundle.manifest.target_vocabulary)
    assert (
        tokenizer.decode(tokenizer.encode("Gut ... eine .45 , oder ?")) == "Gut... eine .45, oder?"
    )


@given(st.lists(st.integers(0, 60), max_size=20))
def test_whole_words_only_ever_grow_towards_the_text(tokenizer, tokens):
    texts = [tokenizer.decode_whole_words(tokens[:end]) for end in range(len(tokens) + 1)]
    whole = tokenizer.decode(tokens)
    assert texts == sorted(texts, key=len)
    for text in texts:
        assert whole.startswith(text)
        assert not text or whole[len(text) : len(text) + 1] in " .,?"


@given(st.text("the dog🎉ﬁ\t\n\u0301नि", max_size=30))
def test_each_token_has_a_span_in_code_points(tokenizer, text):
    tokens, spans = tokenizer.encode(text), tokenizer.spans(text)
    unknown = [
        text[a:b] for token, (a, b) in zip(tokens, spans, strict=True) if token == tokenizer.unknown
    ]
    assert "".join(unknown).count("🎉") == text.count("🎉")
    assert spans == sorted(spans)


def test_tags_that_callers_make_up_are_not_all_kept():
    for number in range(5000):
        assert closest(normalize(f"de-x-{number}"), ["fr", "de"]) == "de"
    gc.collect()
    assert sum(type(each) is Language for each in gc.get_objects()) < 2500
