"""Shows a language model a sentence with its placeholders and tags, and finds them in its reply."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count

from wordferry.base.boundaries import find_phrases, occurrences
from wordferry.models.llm.prompt import is_control
from wordferry.text.flow import OBJECT, Kind, Mark, Role
from wordferry.text.negation import WORD
from wordferry.text.stems import stem
from wordferry.translate.decode.placeholders import Found, Places, find_placeholders, repaired
from wordferry.translate.decode.problems import Problem, placeholder_problems
from wordferry.translate.prepare.placeholders import Placeholder, StandIn
from wordferry.translate.prepare.source import ModelInput, PreparedSource

_LONGEST_SHOWN = 60  # characters of a placeholder; the model need not copy a longer one
_MOST_TAGS = 24
_TAG = re.compile(r"</?g\d{1,4} ?/?>")
_LAZY_END = re.compile(r"<(g\d{1,4})>([^<>]*+)</g>")
_LOOSE_STOP = re.compile(r" (?=[.,](?: |\Z))")
_INNER_SPACE = re.compile(r"((?:<g\d+>)++)( )| ((?:</g\d+>)++)")

Marks = list[tuple[int, Mark]]  # each with its offset in the translation


@dataclass(frozen=True, slots=True)
class Parsed:
    source: ModelInput
    levels: Sequence[int]  # of the placeholders
    text: str  # with the stand-ins, and no tag
    places: Places
    marks: Marks | None  # None if the tags did not come back right
    problems: list[Problem]
    failed: Sequence[Placeholder]


class Shown:
    """A placeholder first goes as it is written, then as {1}, and at last as a letter.

    A term first goes with its translation beside it, then as that, and at last as a letter too.
    """

    def __init__(
        self, prepared: PreparedSource, target_language: str, needs_tags: Callable[[], bool]
    ) -> None:
        self._prepared, self._language = prepared, target_language
        sentence = prepared.sentence
        whole = sentence.flow.text[sentence.start : sentence.end]
        names = (name for number in count(1) if (name := f"{{{number}}}") not in whole)
        for placeholder in prepared.placeholders:
            placeholder.stand_ins = _stand_ins(placeholder, next(names))
        self._may_tag = bool(sentence.flow.marks) and not _TAG.search(whole) and needs_tags()
        self._read()

    def make_surer(self, failed: Sequence[Placeholder], tagged: bool) -> None:
        self._may_tag &= tagged
        for placeholder in failed:
            placeholder.level = min(placeholder.level + 1, len(placeholder.stand_ins) - 1)
        self._read()

    @property
    def terms(self) -> list[tuple[str, str]]:
        terms = (p for p in self._prepared.placeholders if p.kept.kind is Kind.TERM)
        pairs = {(p.stand_in.shown, p.kept.reading): None for p in terms if p.level < 2}
        return [*pairs]

    def blanked(self, text: str) -> str:
        """With a letter for each placeholder, so that no check takes one for words."""
        kept = (p for p in self._prepared.placeholders if p.kept.kind is not Kind.TERM)
        shown = {p.stand_in.shown for p in kept if not p.stand_in.shown.isdigit()}
        for start, word in reversed(find_phrases(text, shown)):
            text = f"{text[:start]}X{text[start + len(word) :]}"
        return text

    def parse(self, reply: str) -> Parsed:
        text, marks = self._untagged(reply) if self._tags else (reply, [])
        placeholders, sentence = self._prepared.placeholders, self._prepared.sentence
        plural = [p for p in placeholders if p.kept.inflected and not p.level]
        exact = [p for p in placeholders if p not in plural or not self._has_form(text, p)]
        found = self._found(exact, text)
        mended, places = repaired(text, found, exact, sentence.start, sentence.end)
        problems = placeholder_problems(exact, found, places)
        is_whole = len(self._tags) == sum(m.role is not Role.GAP for m in self.input.marks)
        own = marks if is_whole and mended == text else None
        levels = [placeholder.level for placeholder in placeholders]
        return Parsed(self.input, levels, mended, places, own, problems, found.failed)

    def _read(self) -> None:
        self.input = self._prepared.read()
        self._tags = _tags(self.input.marks) if self._may_tag else {}
        parts, done = [], 0
        for tag, mark in self._tags.items():
            parts += [self.input.text[done : mark.at], tag]
            done = max(done, mark.at)
        self.text = "".join([*parts, self.input.text[done:]])

    def _found(self, placeholders: Sequence[Placeholder], text: str) -> Found:
        """A term counts in any case, since it is written back as the glossary has it."""
        terms = {p.stand_in.expected for p in placeholders if p.kept.kind is Kind.TERM}
        for term in terms if len(small := text.lower()) == len(text) else ():
            is_there = next(occurrences(text, term), None) is not None
            for at in () if is_there else occurrences(small, term.lower()):
                text = text[:at] + term + text[at + len(term) :]
        return find_placeholders(placeholders, self.input.text, text)

    def _has_form(self, text: str, term: Placeholder) -> bool:
        """The model chooses a plural's ending."""
        wanted, found = (
            {stem(word, self._language) for word in WORD.findall(side)}
            for side in (term.kept.reading, text)
        )
        return all(any(own.startswith(each) for own in found) for each in wanted)

    def _untagged(self, reply: str) -> tuple[str, Marks | None]:
        reply = _LAZY_END.sub(r"<\1>\2</\1>", reply)
        reply = _INNER_SPACE.sub(lambda m: f" {m[1]}" if m[1] else f"{m[3]} ", reply)
        reply = re.sub("  +", " ", reply)
        text, done, found = "", 0, list[tuple[int, str]]()
        for tag in _TAG.finditer(reply):
            text = _joined(text, reply[done : tag.start()])
            found.append((len(text), tag[0].replace(" ", "")))
            done = tag.end()
        text = _joined(text, reply[done:]).rstrip()
        given = [(mark.at, tag) for tag, mark in self._tags.items()]
        has_each = Counter(tag for _, tag in found) == Counter(self._tags.keys())
        if not (has_each and _shape(found, text) == _shape(given, self.input.text)):
            return _LOOSE_STOP.sub("", text), None
        return text, [(min(at, len(text)), self._tags[tag]) for at, tag in found]


def _stand_ins(placeholder: Placeholder, name: str) -> list[StandIn]:
    """`make_placeholders` has given it a letter, and a number's count."""
    kept, written, letter = placeholder.kept, placeholder.written, placeholder.stand_ins[-1]
    if kept.kind is Kind.TERM:
        term = kept.reading
        return [StandIn(" ".join(written.split()), term), StandIn(term, term), letter]
    if kept.kind is Kind.NUMBER and kept.reading:  # a plural's form must agree with it
        return [placeholder.stand_ins[0], StandIn(name, name), letter]
    is_plain = written.isprintable() and OBJECT not in written and "  " not in written
    is_safe = is_plain and not (kept.branches or is_control(written) or _TAG.search(written))
    natural = is_safe and len(written) <= _LONGEST_SHOWN and written == written.strip()
    return [*[StandIn(written, written)] * natural, StandIn(name, name), letter]


def _tags(marks: Sequence[Mark]) -> dict[str, Mark]:
    """In order. There are none if one lacks its partner, and so must keep its place in line."""
    tags, numbers = {}, dict[int | None, int]()
    for index, mark in enumerate(marks):
        if mark.role is Role.GAP:
            continue
        if mark.role is not Role.POINT and mark.partner is None:
            return {}
        if mark.partner in numbers:
            tags[f"</g{numbers[mark.partner]}>"] = mark
        else:
            numbers[index] = len(numbers) + 1
            tags[f"<g{numbers[index]}{'/' * (mark.role is Role.POINT)}>"] = mark
    return dict(sorted(tags.items(), key=lambda tag: tag[1].at)) if len(tags) <= _MOST_TAGS else {}


def _joined(text: str, more: str) -> str:
    return text + (more.lstrip(" ") if text.endswith(" ") or not text else more)


def _shape(tags: Sequence[tuple[int, str]], text: str) -> dict[str, tuple[object, ...]] | None:
    """Each tag's parent, and whether a pair has words inside and outside. None if pairs cross."""
    shape: dict[str, tuple[object, ...]] = {}
    opened: list[tuple[int, str]] = []
    for at, tag in tags:
        if not tag.startswith("</"):
            shape[tag] = (opened[-1][1] if opened else "",)
            opened += [] if tag.endswith("/>") else [(at, tag)]
        elif not opened or opened[-1][1] != tag.replace("/", ""):
            return None
        else:
            start, _ = opened.pop()
            sides = text[start:at], text[:start] + text[at:]
            shape[tag] = tuple(any(map(str.isalnum, side)) for side in sides)
    return shape
