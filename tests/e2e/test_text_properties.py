"""What survives on generated text. The models have random weights, so they are no help at all."""

import random
import re
from collections import Counter
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyicumessageformat import Parser

from support.llm_server import standing_in
from wordferry import Translator
from wordferry_client import WarningCode, slice_text

MODELS = ["t5", "marian", "m2m"]
WORDS = ["the", "red", "house", "dog", "sleeps", "Peter", "Mary", "runs.", "early,", "THE DOG"]
SPACES = [" ", " ", " ", "  ", "\t", "\n", "\r\n", "\n\n", " \r\n\t", "\u00a0", "\u2028"]
PROTECTED = [
    "https://a.example/b_c?d=1&e=2", "me@a.example", "{name}", "{{count}}", "%s", "%d", "%1$s",
    "🎉", "👍🏽", "出口", "Łódź", "</s>", "<pad>", "|", "x[7]",
]  # fmt: skip
ROUTE = {"source_language": "en", "to": "de", "max_length": 20}
TAG = re.compile(r"<[^<>]*>")

LLM = {"model": "llm:wild", "source_language": "en", "to": "de", "verify": False}

requests = st.builds(
    lambda model, beam: ROUTE | {"model": model, "beam": beam} if model else LLM,
    st.sampled_from([*MODELS, ""]),
    st.integers(1, 4),
)
GERMAN = {"the": "der", "red": "rote", "house": "Haus", "dog": "Hund", "sleeps": "schläft"}


def wild(text, language):
    """As a language model that moves, drops, doubles and breaks tags and placeholders."""
    dice = random.Random(text)
    parts = [GERMAN.get(part, part) for part in re.findall(r"<[^<> ]*>|[^ <]+|<", text)]
    for _ in range(dice.randrange(3)):
        signs = [at for at, part in enumerate(parts) if re.search("[<{%#@]", part)]
        if signs and len(parts) > 1:
            taken = parts.pop(dice.choice(signs))
            for part in dice.choice([[taken], [taken], [], [taken] * 2, [taken[1:]], ["&"]]):
                parts.insert(dice.randrange(len(parts) + 1), part)
    return " ".join(parts)


def texts(parts):
    pairs = st.lists(st.tuples(st.sampled_from(SPACES), parts), max_size=10)
    return st.builds(lambda p, end: "".join(map("".join, p)) + end, pairs, st.sampled_from(SPACES))


plain = texts(st.sampled_from(WORDS))
mixed = texts(st.sampled_from(WORDS + PROTECTED))
leaves = st.sampled_from(
    [
        *WORDS, *SPACES[:6], *[f" {word} " for word in WORDS], "&amp;", " &lt; ", "&#233;",
        '<x id="1"/>', "<br/>", "<!-- dog -->", "<code>dog</code>", "{name}",
        '<i translate="no">red dog</i>',
    ]
)  # fmt: skip


def element(content):
    frames = ["<b>{}</b>", '<g id="2">{}</g>', '<a href="?a&amp;b">{}</a>', "<div>{}</div>"]
    frames += ['<bx id="3"/>{}<ex id="3"/>', "{}"]
    return st.builds(
        str.format, st.sampled_from(frames), st.lists(content, max_size=5).map("".join)
    )


markup = st.lists(st.recursive(leaves, element, max_leaves=8), max_size=6).map("".join)


@pytest.fixture(scope="module")
def client(bundle_of):
    folders = [bundle_of(kind).folder for kind in MODELS]
    with (
        standing_in(wild) as llm,
        Translator([*folders, "llm:wild"], device="cpu", llm_url=llm.url) as translator,
    ):
        yield translator


def around(text, spans):
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


@settings(max_examples=60)
@given(plain, requests)
def test_white_space_survives(client, text, request_):
    result = client.translate(text, **request_)
    assert re.sub(r"[\S ]", "", result.text) == re.sub(r"[\S ]", "", text)
    between = around(text, [sentence.source_span for sentence in result.sentences])
    assert around(result.text, [sentence.target_span for sentence in result.sentences]) == between
    assert not "".join(between).strip()
    for sentence in result.sentences:
        assert slice_text(result.text, sentence.target_span) == sentence.hypotheses[0].text


@settings(max_examples=60)
@given(mixed, requests)
def test_protected_spans_survive(client, text, request_):
    output = client.translate(text, **request_).text
    assert [output.count(span) for span in PROTECTED] == [text.count(span) for span in PROTECTED]
    assert re.findall("%[sd]", output) == re.findall("%[sd]", text)


@settings(max_examples=150)
@given(texts(st.text(max_size=4)), requests)
def test_any_character_is_read_kept_or_named(client, text, request_):
    result = client.translate(text, **request_)
    unknown = {c for c in text if ord(c) > 0x24F and c.isprintable() and c not in "‘’“”–—‐‑‒―−"}
    for character in unknown:  # a warning excuses only what it quotes
        named = sum(warning.message.count(character) for warning in result.warnings)
        assert result.text.count(character) + named >= text.count(character), result


class Events(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = Counter()
        self.feed(text)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags[tag, *attributes] += 1


@settings(max_examples=120)
@example("the<b></b>&#233;", "xml", ROUTE | {"model": "t5"})
@given(markup, st.sampled_from(["xml", "html"]), requests)
def test_tags_survive_well_formed(client, text, text_format, request_):
    output = client.translate(text, format=text_format, **request_).text
    assert Counter(TAG.findall(output)) == Counter(TAG.findall(text))
    assert Events(output).tags == Events(text).tags

    def parents(document):
        """Of pairs of tags. An element that reads as a word goes where the model puts it."""
        root = ElementTree.fromstring(f"<root>{document}</root>")
        pairs = [(parent.tag, child.tag) for parent in root.iter() for child in parent]
        return Counter(pair for pair in pairs if pair[1] in ("b", "g", "a", "div"))

    assert parents(output) == parents(text)
    for untouched in ("<code>dog</code>", '<i translate="no">red dog</i>', "{name}"):
        assert output.count(untouched) == text.count(untouched)
    opened = 0
    for code in re.findall("<([be])x ", output) if text_format == "xml" else ():
        opened += 1 if code == "b" else -1
        assert opened >= 0


def message(content):
    frames = [
        "{{n, plural, one {{# {0}}} other {{{1} #}}}}",
        "{{g, select, a {{{0}}} other {{{1}}}}}",
    ]
    body = st.lists(content, max_size=3).map(" ".join)
    return st.builds(str.format, st.sampled_from(frames), body, body)


def skeleton(nodes):
    """The arguments of a parsed message, in no order."""
    return sorted(
        repr((n["name"], n.get("type"), {k: skeleton(v) for k, v in n.get("options", {}).items()}))
        for n in nodes
        if isinstance(n, dict)
    )


@settings(max_examples=40)
@given(texts(st.recursive(st.sampled_from([*WORDS, "{name}"]), message, max_leaves=4)), requests)
def test_icu_messages_keep_their_structure(client, text, request_):
    output = client.translate(text, **request_).text
    assert skeleton(Parser().parse(output)) == skeleton(Parser().parse(text))


@settings(max_examples=40)
@given(plain, requests)
def test_every_term_appears(client, text, request_):
    glossary = {"house": "Gebäude", "red house": "Rathaus", "Mary": "Маша"}
    result = client.translate(text, glossary=glossary, **request_)
    withheld = [
        w.source_span for w in result.warnings if w.code == WarningCode.WARNING_CODE_WITHHELD
    ]
    output, text = result.text, "".join(around(text, withheld))
    assert output.count("Маша") == text.count("Mary")
    assert output.count("Gebäude") + output.count("Rathaus") == text.count("house")


@settings(max_examples=80)
@given(st.tuples(plain | mixed, st.just("text")) | st.tuples(markup, st.just("xml")), requests)
def test_stream_pieces_join_to_the_unary_result(client, given_, request_):
    text, text_format = given_
    unary = client.translate(text, format=text_format, **request_)
    messages = list(client.translate_stream(text, format=text_format, **request_))
    assert "".join(message.piece for message in messages) == unary.text
    assert messages[-1].translation == unary
