"""Shows the model a word that it will copy in place of each kept span, and finds it again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import regex

from wordferry.base.boundaries import UNKNOWN, find_phrases, occurrences
from wordferry.base.results import PhrasePair, Segment, Span
from wordferry.base.unicode import normalized
from wordferry.engine.backend import Phrase
from wordferry.models.links.posteriors import Pair
from wordferry.models.routing import Route
from wordferry.text.flow import Kept, Kind
from wordferry.translate.placement import Links

ATTEMPTS = 3

# Models copy a lone capital and treat it as a name. These are the least likely to be words.
_LETTERS = "XYZQWKHFGPRB"
_NUMBERS = ("23", "47", "58", "36", "84", "69")  # too large to be spelled out
_LEAST_LINK = 0.15  # between a term and its translation
_TAIL = regex.compile(r"(?r)[\p{P}\s]*+\Z")


@dataclass(frozen=True, slots=True)
class Disguise:
    shown: str  # to the model
    expected: str  # back from it


@dataclass(slots=True, eq=False)
class Slot:
    """A kept span, with a disguise for each attempt: the most natural first, the surest last."""

    kept: Kept
    written: str  # as the flow has it
    disguises: Sequence[Disguise]
    level: int = 0
    spare: int = 0  # times that the model uses a term's translation for other words

    @property
    def disguise(self) -> Disguise:
        return self.disguises[self.level]

    @property
    def left_to_model(self) -> bool:
        """Whether it is a term that the model reads as it was written."""
        return self.kept.kind is Kind.TERM and self.disguise.shown == " ".join(self.written.split())

    @property
    def optional(self) -> bool:
        """An ordinary word may be translated instead."""
        return self.kept.is_ordinary_word and not self.level


@dataclass(frozen=True, slots=True)
class Found:
    """Where a translation has the slots."""

    places: list[tuple[Span, Slot]]  # in order
    extra: list[Span]  # stand-ins that came back more often than they went
    failed: list[Slot]  # missing, doubled or out of order


def make_slots(
    route: Route, text: str, kept: Sequence[Kept], context: str, final: bool
) -> list[Slot]:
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
    slots = []
    for span in kept:
        written = text[span.start : span.end]
        letter = Disguise(name := next(letters), name)
        natural: list[Disguise] = []
        if span.kind is Kind.TERM and final:
            tokens = target.encode(span.reading)
            if target.bytes.keys().isdisjoint(tokens):  # a search cannot follow half a character
                term = target.decode(tokens, UNKNOWN)
                natural = _term_disguises(route, written, span.reading, term)
        elif span.kind is Kind.WORD:
            clear = next(occurrences(context, span.reading), None) is None
            if clear and readings.setdefault(span.reading, written) == written:
                natural = [Disguise(span.reading, span.reading)]
        elif span.kind is Kind.SYMBOL:
            natural = [Disguise(written, written)] * 2
        elif span.kind is Kind.NUMBER and (number := next(numbers[span.reading], None)):
            natural = [Disguise(number, number)] * 2
        slots.append(Slot(span, written, [*natural, *[letter] * ATTEMPTS][:ATTEMPTS]))
    return slots


def _term_disguises(route: Route, written: str, term: str, expected: str) -> list[Disguise]:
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
    return [Disguise(words, expected) for words in (written, shown) if all(map(source.has, words))]


def find_slots(slots: Sequence[Slot], source: str, target: str) -> Found:
    by_text: defaultdict[str, list[Slot]] = defaultdict(list)
    for slot in slots:
        by_text[slot.disguise.expected].append(slot)
    # A word may gain a capital at the start, and a German noun anywhere.
    capitals = {text[0].upper() + text[1:]: text for text in by_text}
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for start, text in find_phrases(target, {*by_text, *capitals}):
        own = text if text in by_text else capitals[text]
        if own == text or by_text[own][0].optional or not any(map(str.isalnum, target[:start])):
            spans[own].append((start, start + len(text)))
    places: list[tuple[Span, Slot]] = []
    extra, failed = [], []
    for text, group in by_text.items():
        found = spans[text]
        places += zip(found, group, strict=False)
        if len(found) > _most(group, source):
            failed += group
            extra += found[len(group) :] if group[0].disguise.shown != group[0].kept.reading else []
        else:
            failed += [slot for slot in group[len(found) :] if not slot.optional]
    places.sort(key=lambda place: place[0])
    ordered = [slot for slot in slots if slot.kept.ordered]
    came = [slot for _, slot in places if slot.kept.ordered]
    if len(came) == len(ordered) and came != ordered:
        failed += ordered
        turns = iter(ordered)
        places = [(span, next(turns) if slot.kept.ordered else slot) for span, slot in places]
    return Found(places, extra, [*dict.fromkeys(failed)])


def _most(group: Sequence[Slot], source: str) -> int:
    """A term that the model chose by itself may also translate other words."""
    slot = group[0]
    if slot.left_to_model:
        return len(source)
    if slot.kept.kind is Kind.TERM and slot.disguise != slot.disguises[-1]:
        return len(group) + max(slot.spare, slot.kept.reading.islower())
    return len(group)


def misplaced(slots: Sequence[Slot], pair: Pair, links: Links) -> list[Slot]:
    """The terms whose translation is there, but only for other words. Sets their `spare`."""
    source, target = pair

    def words(side: Segment, start: int, text: str) -> list[bool]:
        return [first < start + len(text) and start < last for first, last in side.spans]

    terms = {slot.disguise.shown: slot for slot in slots if slot.left_to_model}
    wrong = {}
    for start, shown in find_phrases(source.text, {slot.disguise.shown for slot in slots}):
        if shown in terms:
            expected, own = terms[shown].disguise.expected, links[words(source, start, shown)]
            found = find_phrases(target.text, {expected, expected[0].upper() + expected[1:]})
            if all(own[:, words(target, *place)].sum() < _LEAST_LINK for place in found):
                wrong[shown] = len(found)
    failed = [slot for slot in slots if slot.left_to_model and slot.disguise.shown in wrong]
    for slot in failed:
        slot.spare = wrong[slot.disguise.shown]
    return failed


def required(route: Route, slots: Sequence[Slot], source: str) -> tuple[Phrase, ...]:
    wanted = [slot for slot in slots if not slot.optional]
    counts = Counter(slot.disguise.expected for slot in wanted)
    tokenizer = route.model.target_tokenizer
    phrases = {}
    for slot in wanted:
        text = slot.disguise.expected
        if tokens := tokenizer.encode(slot.kept.reading if UNKNOWN in text else text):
            most = _most([slot] * counts[text], source)
            phrases[text] = Phrase(text, tokens, counts[text], most, slot.kept.ordered)
    return tuple(phrases.values())


def repaired(
    target: str, found: Found, slots: Sequence[Slot], start: int, end: int
) -> tuple[str, list[tuple[Span, Slot]]]:
    """Drops doubled stand-ins, and puts missing ones about as far in as they are in the source.

    `start` and `end` bound the sentence in its flow.
    """
    edits: list[tuple[Span, Slot | None]] = [*found.places, *((span, None) for span in found.extra)]
    placed = {slot for _, slot in found.places}
    taken = [span for span, _ in edits]
    for slot in slots:
        if slot not in placed and not slot.optional:
            share = (slot.kept.start - start) / (end - start)
            tail = ending.start() if (ending := _TAIL.match(target)) else len(target)
            later = range(round(share * len(target)), len(target))
            gaps = (gap for gap in later if target[gap] == " " or gap >= tail)
            at = next((g for g in gaps if not any(a < g < b for a, b in taken)), len(target))
            edits.append(((at, at) if share else (0, 0), slot))
    edits.sort(key=lambda edit: edit[0])
    turns = iter([slot for slot in slots if slot.kept.ordered])
    text, done, places = "", 0, []
    for (first, last), owner in edits:
        text += target[done:first]
        done = last
        if owner is None:
            text = text.removesuffix(" ")
            continue
        word = target[first:last] or owner.disguise.expected
        text += " " if first == last and text and not text.endswith(" ") else ""
        places.append(
            ((len(text), len(text) + len(word)), next(turns) if owner.kept.ordered else owner)
        )
        text += word + (" " if first == last and target[last : last + 1].isalnum() else "")
    return text + target[done:], places


def disguised(prefix: str, slots: Sequence[Slot]) -> str:
    """A target prefix as the model would have written it."""
    if not prefix:
        return prefix
    return _swapped(prefix, _queues((_in_target(slot), slot.disguise.expected) for slot in slots))


def undisguised(phrases: tuple[PhrasePair, ...], slots: Sequence[Slot]) -> tuple[PhrasePair, ...]:
    """The phrases with the caller's own text in place of each stand-in."""
    if not phrases or not slots:
        return phrases
    read = _queues((slot.disguise.shown, slot.written) for slot in slots)
    written = _queues((slot.disguise.expected, _in_target(slot)) for slot in slots)
    return tuple(
        replace(p, source=_swapped(p.source, read), target=_swapped(p.target, written))
        for p in phrases
    )


def _in_target(slot: Slot) -> str:
    return slot.kept.reading if slot.kept.kind is Kind.TERM else slot.written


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
