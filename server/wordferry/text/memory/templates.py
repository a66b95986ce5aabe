"""Writes a match's translation with the tags, placeholders and numbers of the sentence at hand."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from wordferry.base.results import Span
from wordferry.text.documents import plurals
from wordferry.text.flow import OBJECT, Flow, Role, Setting, SourceSentence

_NUMBER = re.compile(r"(\d+(?:[.,:]\d+)*)")
_WORD = re.compile(r"\s*([^\W\d_]+)")
_PARTICLE = 3  # letters
_DIGITS = re.compile(r"\d+")
TAG = re.compile(r"</?\w[^<>]*>")
_BREAK, _SPACE = re.compile(r"\s*\n\s*"), re.compile(r"[^\S\n]+")


class Sort(Enum):
    NUMBER = auto()
    KEPT = auto()
    MARK = auto()


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    sort: Sort
    written: str  # as its document has it
    name: str  # the same on both sides of a pair
    index: int = -1  # among the sentence's kept spans, or its flow's marks
    opener: int | None = None  # of a closing tag: the index of its partner
    ordered: bool = False
    is_markup: bool = False  # whether its document breaks without it


Part = str | Slot


@dataclass(frozen=True)
class Template:
    """A sentence as words and slots. Its words are as they read, with no entities of markup."""

    flow: Flow
    parts: Sequence[Part]

    @classmethod
    def of(cls, sentence: SourceSentence, span: Span) -> "Template":
        """`span` is where the sentence is in its document, with the tags that move with it."""
        flow, (done, end), parts = sentence.flow, span, list[Part]()
        for (start, stop), slot in sorted(_codes(sentence), key=lambda code: code[0]):
            if done <= start and stop <= end:
                parts += [*_words(flow, done, start), slot]
                done = stop
        return cls(flow, [*parts, *_words(flow, done, end)])

    @cached_property
    def slots(self) -> list[Slot]:
        return [part for part in self.parts if isinstance(part, Slot)]

    def without(self, slots: Sequence[Slot]) -> "Template":
        gone = set(slots)
        return Template(self.flow, [part for part in self.parts if part not in gone])

    def without_marks(self, lone_tags: bool = False) -> "Template":
        tags = (s for s in self.slots if lone_tags and TAG.fullmatch(s.written))
        return self.without([*tags, *(s for s in self.slots if s.sort is Sort.MARK)])

    def shape(self, lines: bool) -> str:
        """Equal for sentences that differ only in their slots. Line breaks count as `lines`."""
        signs = {Sort.NUMBER: "0", Sort.KEPT: OBJECT, Sort.MARK: OBJECT}
        text = "".join([part if isinstance(part, str) else signs[part.sort] for part in self.parts])
        return _SPACE.sub(" ", _BREAK.sub("\n" if lines else " ", text)).strip()

    def write(self, parts: Sequence[Part]) -> str:
        return "".join([self.flow.escape(p) if isinstance(p, str) else p.written for p in parts])


def _codes(sentence: SourceSentence) -> Iterator[tuple[Span, Slot]]:
    flow, in_markup = sentence.flow, sentence.flow.setting is not Setting.PLAIN
    for index, kept in enumerate(sentence.kept):
        if not kept.branches:  # an ICU message has words, so it matches only as it is
            written = flow.written(kept.start, kept.end)
            has_tags = OBJECT in flow.text[kept.start : kept.end] or flow.inside(
                kept.start, kept.end
            )
            is_markup = in_markup and bool(has_tags)
            slot = Slot(Sort.KEPT, written, written, index, None, kept.ordered, is_markup)
            yield flow.span(kept.start, kept.end), slot
    for index in flow.movable(sentence.start, sentence.end):
        mark = flow.marks[index]
        opener = mark.partner if mark.role is Role.CLOSE else None
        name = mark.text if opener is None else "/" + flow.marks[opener].text
        slot = Slot(Sort.MARK, mark.text, name, index, opener, is_markup=in_markup)
        yield (mark.start, mark.start + len(mark.text)), slot


def _words(flow: Flow, start: int, end: int) -> Iterator[Part]:
    text = flow.document[start:end]
    parts = _NUMBER.split(html.unescape(text) if flow.setting is Setting.ELEMENT else text)
    for place, part in enumerate(parts):
        if place % 2:
            yield Slot(Sort.NUMBER, part, " ".join(_DIGITS.findall(part)))
        elif part:
            yield part


def refilled(
    asked: Template, source: Template, target: Template, languages: tuple[str, str], lines: bool
) -> list[Part] | None:
    """The target with the slots that are `asked` in place of its source's, if each has one place.

    The two sources must have the same words, and with `lines` the same line breaks.
    """
    if asked.shape(lines) != source.shape(lines):
        return None
    news: defaultdict[str, list[Slot]] = defaultdict(list)
    olds: dict[str, Slot] = {}
    for old, new in zip(source.slots, asked.slots, strict=True):
        news[old.name].append(new)
        olds[old.name] = old
    uses = Counter(slot.name for slot in target.slots)
    for name, own in news.items():
        values = {slot.written for slot in own}
        if values != {olds[name].written} or any(slot.is_markup for slot in own):
            ambiguous = len(values) > 1 and not olds[name].ordered
            if ambiguous or uses[name] != len(own):
                return None
    turns = {name: iter(own) for name, own in news.items()}
    parts: list[Part] = []
    for at, part in enumerate(target.parts):
        if isinstance(part, str):
            parts.append(part)
        elif part.name not in news:
            if (added := _added(part, asked)) is None:
                return None
            parts.append(added)
        elif part.sort is not Sort.NUMBER:
            parts.append(next(turns[part.name], news[part.name][-1]))
        else:
            numbers = olds[part.name].written, news[part.name][0].written
            following = target.parts[at + 1] if at + 1 < len(target.parts) else ""
            counted = _WORD.match(following) if isinstance(following, str) else None
            number = _number(*numbers, part.written)
            if not number or (counted and _changes_form(*numbers, counted[1], languages)):
                return None
            parts.append(number)
    return parts if _keeps_order(asked, parts) else None


def _added(slot: Slot, asked: Template) -> str | None:
    """What the translator has put in. No tag of theirs enters a document of markup."""
    if asked.flow.setting is Setting.PLAIN:
        return slot.written
    if slot.sort is Sort.MARK:
        return " " * (slot.written.lower().rstrip("/> ") == "<br")
    return None if slot.is_markup or TAG.search(slot.written) else html.unescape(slot.written)


def _number(old: str, new: str, written: str) -> str:
    """The new number, with the separators that the translator gave the old one."""
    before, after = _DIGITS.split(old), _DIGITS.split(new)
    if before == after:
        groups = iter(_DIGITS.findall(new))
        return _DIGITS.sub(lambda _: next(groups), written)
    is_version = written == old and {*before} == {*after}
    return new if new.isdecimal() or is_version else ""


def _changes_form(old: str, new: str, word: str, languages: tuple[str, str]) -> bool:
    """Whether the word after the number may need another form, as an English adjective does not."""
    numbers = [_DIGITS.findall(number)[-1][-9:] for number in (old, new)]
    source, target = ({plurals.form_of(tag, int(n)) for n in numbers} for tag in languages)
    return len(target) > (1 if len(word) > _PARTICLE else len(source))


def _keeps_order(asked: Template, parts: Sequence[Part]) -> bool:
    """Whether tags still nest, and %s still takes the argument that it did."""
    slots = [part for part in parts if isinstance(part, Slot)]
    pairs = {slot.opener for slot in asked.slots}
    opened: list[int] = []
    for slot in slots:
        if slot.opener is not None and (not opened or opened.pop() != slot.opener):
            return False
        if slot.sort is Sort.MARK and slot.index in pairs:
            opened.append(slot.index)

    def fixed(own: Sequence[Slot]) -> list[Slot]:
        lone = (
            s for s in own if s.opener is None and not (s.sort is Sort.MARK and s.index in pairs)
        )
        return [s for s in lone if s.ordered or (s.sort is Sort.MARK and s.written[-2:] != "/>")]

    used = set(slots)
    return not opened and fixed(slots) == [slot for slot in fixed(asked.slots) if slot in used]
