"""Shows the model a word that it will copy in place of each kept span."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

from wordferry.base.boundaries import UNKNOWN, find_phrases, occurrences
from wordferry.base.results import PhrasePair
from wordferry.base.unicode import normalized
from wordferry.models.routing import Route
from wordferry.text.flow import Kept, Kind

ATTEMPTS = 3  # decodings of one sentence, each with surer stand-ins

# Models copy a lone capital and treat it as a name. These are the least likely to be words.
_LETTERS = "XYZQWKHFGPRB"
_NUMBERS = ("23", "47", "58", "36", "84", "69")  # too large to be spelled out


@dataclass(frozen=True, slots=True)
class StandIn:
    shown: str  # to the model
    expected: str  # back from it


@dataclass(slots=True, eq=False)
class Placeholder:
    """A kept span, with a stand-in for each attempt: the most natural first, the surest last."""

    kept: Kept
    written: str  # as the flow has it
    stand_ins: Sequence[StandIn]
    level: int = 0
    spare: int = 0  # times that the model uses a term's translation for other words

    @property
    def stand_in(self) -> StandIn:
        return self.stand_ins[self.level]

    @property
    def left_to_model(self) -> bool:
        """Whether it is a term that the model reads as it was written."""
        return self.kept.kind is Kind.TERM and self.stand_in.shown == " ".join(self.written.split())

    @property
    def optional(self) -> bool:
        """An ordinary word may be translated instead."""
        return self.kept.is_ordinary_word and not self.level


def make_placeholders(
    route: Route, text: str, kept: Sequence[Kept], context: str, final: bool
) -> list[Placeholder]:
    """`context` is the rest of the sentence, whose own words no stand-in may repeat.

    Only the `final` hop writes the language of the terms.
    """
    used = " ".join([context, *(span.reading for span in kept if span.kind is not Kind.NUMBER)])

    def unused(names: Iterator[str]) -> Iterator[str]:
        return (name for name in names if next(occurrences(used, name), None) is None)

    letters = unused(chain(_LETTERS, (f"X{number}" for number in count(1))))
    asked = {span.reading for span in kept if span.kind is Kind.NUMBER}
    numbers = {count: unused(iter([count])) for count in asked}
    numbers[""] = unused(number for number in _NUMBERS if number not in asked)
    target = route.model.target_tokenizer
    readings: dict[str, str] = {}
    placeholders = []
    for span in kept:
        written = text[span.start : span.end]
        letter = StandIn(name := next(letters), name)
        natural: list[StandIn] = []
        if span.kind is Kind.TERM and final:
            tokens = target.encode(span.reading)
            if target.bytes.keys().isdisjoint(tokens):  # a search cannot follow half a character
                term = target.decode(tokens, UNKNOWN)
                natural = _term_stand_ins(route, written, span.reading, term)
        elif span.kind is Kind.WORD:
            clear = next(occurrences(context, span.reading), None) is None
            if clear and readings.setdefault(span.reading, written) == written:
                natural = [StandIn(span.reading, span.reading)]
        elif span.kind is Kind.SYMBOL:
            natural = [StandIn(written, written)] * 2
        elif span.kind is Kind.NUMBER and (number := next(numbers[span.reading], None)):
            natural = [StandIn(number, number)] * 2
        placeholders.append(Placeholder(span, written, [*natural, *[letter] * ATTEMPTS][:ATTEMPTS]))
    return placeholders


def _term_stand_ins(route: Route, written: str, term: str, expected: str) -> list[StandIn]:
    """The model may choose the term by itself. If not, it is shown the term instead of the word."""
    source = route.model.source_tokenizer
    if (
        not expected
        or expected.count(UNKNOWN) > len(expected) // 3 + 1
        or not expected.strip(UNKNOWN)
    ):
        return []
    written = " ".join(written.split())
    term = normalized("NFC", term)
    shown = "".join(c if source.has(c) else c.lower() for c in term)
    return [StandIn(words, expected) for words in (written, shown) if all(map(source.has, words))]


def with_stand_ins(prefix: str, placeholders: Sequence[Placeholder]) -> str:
    """A target prefix as the model would have written it."""
    if not prefix:
        return prefix
    return _swapped(
        prefix,
        _queues(
            (_in_target(placeholder), placeholder.stand_in.expected) for placeholder in placeholders
        ),
    )


def without_stand_ins(
    phrases: tuple[PhrasePair, ...], placeholders: Sequence[Placeholder]
) -> tuple[PhrasePair, ...]:
    """The phrases with the caller's own text in place of each stand-in."""
    if not phrases or not placeholders:
        return phrases
    read = _queues(
        (placeholder.stand_in.shown, placeholder.written) for placeholder in placeholders
    )
    written = _queues(
        (placeholder.stand_in.expected, _in_target(placeholder)) for placeholder in placeholders
    )
    return tuple(
        replace(p, source=_swapped(p.source, read), target=_swapped(p.target, written))
        for p in phrases
    )


def _in_target(placeholder: Placeholder) -> str:
    return placeholder.kept.reading if placeholder.kept.kind is Kind.TERM else placeholder.written


def _queues(swaps: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    waiting: dict[str, list[str]] = {}
    for old, new in reversed(list(swaps)):
        waiting.setdefault(old, []).append(new)
    return waiting


def _swapped(text: str, waiting: dict[str, list[str]]) -> str:
    """Uses up a replacement for each occurrence."""
    parts, done = [], 0
    for start, old in find_phrases(text, waiting):
        if waiting[old]:
            parts += [text[done:start], waiting[old].pop()]
            done = start + len(old)
    return "".join([*parts, text[done:]])
