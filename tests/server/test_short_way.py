"""The short way for plain sentences, against the four stages."""

import random
import sys

import pytest

from wordferry import Translator
from wordferry.text import units
from wordferry.text.flow import Flow
from wordferry.text.lexicon import Lexicon
from wordferry.text.markup.registry import Format
from wordferry.translate.plain import ShortWay

WORDS = [
    "the",
    "dog",
    "runs",
    "a",
    "I",
    "old",
    "house",
    "is",
    "not",
    "red",
    "Peter",
    "NASA",
    "three",
]
WORDS += ["12", "1,500", "km", "don't", "it’s", "naïve", "well-known"]
ODD = [
    *"(),;:\"“”'%$&*#…—½日\t\xa0\u200b",
    "  ",
    "...",
    "%s",
    "a.b",
    "--x",
    "i",
    "_x",
    "<b>",
    "\n",
    ". ",
]


def texts(seed, count):
    generator = random.Random(seed)
    for _ in range(count):
        words = generator.choices(WORDS, k=generator.choice([1, 2, 4, 7, 14]))
        for _ in range(generator.choice([0, 0, 1, 2])):
            at = generator.randrange(len(words))
            words[at] = generator.choice(["{}{}", "{1}{0}", "{} {}"]).format(
                words[at], generator.choice(ODD)
            )
        text = " ".join(words) + generator.choice(["", ".", ".", "?", "!", ":", "..", '."'])
        yield generator.choice([text, *[text[0].upper() + text[1:]] * 4, text.title()])


@pytest.fixture(scope="module")
def translator(t5_small):
    with Translator(t5_small, device="cpu") as own:
        yield own


@pytest.mark.parametrize(
    "options", [{"beam": 1}, {"beam": 2, "format": "html"}, {"beam": 1, "verify": False}]
)
def test_the_way_changes_no_result(translator, monkeypatch, options):
    given, taken, pending = [*texts(len(str(options)), 70)], [], ShortWay._pending
    monkeypatch.setattr(ShortWay, "_pending", lambda *own: taken.append(pending(*own)) or taken[-1])
    short = translator.translate_batch(given, to="de", **options)
    assert 5 < sum(map(bool, taken)) < len(taken) - 10
    monkeypatch.setattr(ShortWay, "_pending", lambda *_: None)
    assert repr(translator.translate_batch(given, to="de", **options)) == repr(short)


def test_a_text_that_is_taken_for_one_sentence_is_one(monkeypatch):
    def read(text):
        document = units.Document(text, Format.TEXT)
        found = units.read_sentences(document, [Flow.plain(text)], "en", True, Lexicon())
        return [(each.flow, each.start, each.end, [*each.kept], each.in_message) for each in found]

    given = [*filter(units._is_one_sentence, texts(0, 3000))]
    short = [*map(read, given)]
    monkeypatch.setattr(units, "_is_one_sentence", lambda text: False)
    assert len(given) > 500
    assert [*map(read, given)] == short


def test_a_plain_sentence_makes_few_calls(translator):
    calls, loop = [], translator._host.ready.result()[1]
    given = [
        f"The old {animal} sleeps in the garden behind the house every day."
        for animal in ["dog", "cat"] * 20
    ]

    def count(frame, event, _):
        calls.extend([frame.f_code] * (event == "call" and "wordferry" in frame.f_code.co_filename))

    loop.call_soon_threadsafe(sys.setprofile, count)
    results = translator.translate_batch(given, to="de", beam=1)
    loop.call_soon_threadsafe(sys.setprofile, None)
    assert not any(result.warnings for result in results)
    assert 20 < len(calls) / len(given) < 170
