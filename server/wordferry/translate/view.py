"""A sentence as the model reads it, and its translation as the document will have it."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import regex

from wordferry.base.boundaries import WORD_CHARACTER
from wordferry.base.errors import InputTooLongError
from wordferry.base.results import Span
from wordferry.text.flow import Kind, Mark, Role, Unit
from wordferry.text.protected import between, blanked
from wordferry.translate.accelerators import accelerator
from wordferry.translate.casing import Casing, recased
from wordferry.translate.passages import Passage
from wordferry.translate.request import Request
from wordferry.translate.standins import Slot, make_slots
from wordferry.translate.unreadable import INVISIBLE, as_read

MAX_SENTENCE_MARKS = 4096
HIDDEN = regex.compile(rf"[\s{INVISIBLE}]{{2,}}|[^\S ]|[{INVISIBLE}]")  # placed like a tag

_FAR = 16  # a text with this many times the words that fit is refused before they are counted
_AT = attrgetter("at")
_VISIBLE_SPACE = regex.compile(r"\s")
_WORDY = regex.compile(WORD_CHARACTER, regex.V1)
_BROKEN_WORD = regex.compile(r"(?<=(\p{L}{2,40})-)[ \r]*\n\s*+(?=(\p{Ll}{2,40}))")
_LONE_APOSTROPHE = regex.compile(r"(?<!')'$")


@dataclass(frozen=True, slots=True)
class Reading:
    """The text for the model, with what is at its offsets."""

    text: str
    marks: list[Mark]
    loud: list[Span]  # the words that were in capitals, unless all were


class View:
    """The model sees no tag, one space for any white space, and a stand-in for each kept span.

    It sees each word in its usual case, unless the sentence is `anchored` to a prefix.
    """

    def __init__(self, request: Request, passage: Passage, anchored: bool) -> None:
        self._route = route = request.route
        self._unit = unit = passage.unit
        self._lexicon = request.lexicon
        flow = unit.flow
        context = blanked(flow.text, unit.start, unit.end, unit.kept, " ")
        most = route.model.manifest.limits.source_tokens
        if not request.options.split and len(context.split(maxsplit=_FAR * most)) > _FAR * most:
            raise InputTooLongError(
                f"The text has more than {_FAR * most:,} tokens and {route.model.name} takes at "
                f"most {most:,}. Let the server split it."
            )
        self.casing = Casing(context)
        if not anchored:
            follows = passage.clause_of and passage.clause_of.start < unit.start
            after_slot = unit.kept and unit.kept[0].start == unit.start
            opens = not (follows or after_slot or unit.in_message)
            english = route.source_tag.partition("-")[0] == "en"
            self.casing = recased(context, request.lexicon, opens, english)
        shown = (flow.text, unit.kept, self.casing.text)
        self.slots = make_slots(route, *shown, final=not request.onward) if unit.kept else []
        offsets = range(unit.start, unit.end) if flow.escapes or flow.keys else ()
        self._escapes = _escapes(
            {flow.text[at]: flow.escapes[at] for at in offsets if at in flow.escapes}
        )
        self._keys = [at for at in offsets if at in flow.keys and not self._is_carried(at)]
        self._hidden = [
            found.span()
            for part in between(unit.start, unit.end, unit.kept)
            if not _has_only_plain_spaces(flow.text[slice(*part)])
            for found in HIDDEN.finditer(flow.text, *part)
        ]
        self._marks = self._tags()
        if (count := len(self._marks) + len(self._hidden)) > MAX_SENTENCE_MARKS:
            raise InputTooLongError(
                f"The sentence at offset {flow.starts[unit.start]:,} has {count:,} tags "
                f"and the limit is {MAX_SENTENCE_MARKS:,}."
            )
        self._marks += [self._gap(*span) for span in self._hidden]

    @property
    def plain(self) -> bool:
        """Whether the model's words are the translation as they come."""
        rewritten = self._unit.in_message or self._escapes or self._keys
        return not (
            self.slots or self._marks or rewritten or self.casing.loud or self.casing.raised
        )

    def read(self) -> Reading:
        """In the slots' present disguises."""
        unit, text = self._unit, self._unit.flow.text
        if not (self.slots or self._marks or self.casing.loud):
            return Reading(self._words(unit.start, unit.end), [], [])
        edits = [self._space(*span) for span in self._hidden]
        edits += [(s.kept.start, s.kept.end, s.disguise.shown, True) for s in self.slots]
        loud = () if self.casing.shouted else self.casing.loud
        # The edges of the loud words travel as marks do, to find their offsets.
        edges = [Mark(unit.start + edge, Role.POINT, "") for span in loud for edge in span]
        marks = [*self._marks, *edges]
        waiting = sorted(range(len(marks)), key=lambda index: -marks[index].at)
        shown, done = "", unit.start
        for start, end, word, is_slot in [*sorted(edits), (unit.end, unit.end + 1, "", False)]:
            while waiting and marks[waiting[-1]].at <= start:
                index = waiting.pop()
                before = self._words(done, marks[index].at)
                marks[index] = replace(marks[index], at=len(shown) + len(before))
            shown += self._words(done, start)
            apart = is_slot and any(map(str.isalnum, word))
            if apart and _WORDY.match(shown[-1:]):
                shown += " "
            while waiting and marks[waiting[-1]].at < end:  # inside a term
                index = waiting.pop()
                at = len(shown) + (0 if marks[index].role is Role.OPEN else len(word))
                marks[index] = replace(marks[index], at=at)
            shown += word + (" " if apart and _WORDY.match(text, end, unit.end) else "")
            done = end
        offsets = [mark.at for mark in marks[len(self._marks) :]]
        stressed = list(zip(offsets[::2], offsets[1::2], strict=True))
        return Reading(shown, marks[: len(self._marks)], stressed)

    def write(
        self,
        target: str,
        places: Sequence[tuple[Span, Slot]],
        marks: Sequence[tuple[int, Mark]],
        messages: Mapping[Slot, str],
        loud: Sequence[Span],
    ) -> str:
        """The translation in the document's format, with capitals over its `loud` spans.

        `messages` has the translated ICU messages.
        """
        flow, unit = self._unit.flow, self._unit
        if not (places or marks or loud or self._keys or unit.in_message):
            return self.escape(target)
        edits = [
            (at, at + (m.role is Role.GAP and target[at : at + 1] == " "), m.text)
            for at, m in marks
        ]
        for at in self._keys:
            share = (at - unit.start) / (unit.end - unit.start)
            taken = [span for span, _ in places]
            place, sign = accelerator(target, taken, flow.keys[at], flow.text[at], share)
            edits.append((place, place, flow.escape(sign)))
        capitals = bytearray(len(target))
        for start, end in loud:
            capitals[start:end] = b"\1" * (end - start)
        glue: set[int] = set()  # spaces that only the model needed
        for (start, end), slot in places:
            value = messages.get(slot) or self._value(slot, target, start)
            stop = slot.kept.kind is Kind.TERM and value[-1] == "." and target[end:] == "."
            edits.append((start, end + stop, value))
            glue.update(self._glue(slot, target, start, end))
        glue -= {start for start, end, _ in edits if start < end}
        edits += [(at, at + 1, "") for at in glue]
        edits.sort(key=lambda edit: edit[:2])  # stable, so tags at one offset keep their order
        parts, done = [], 0
        for start, end, value in [*edits, (len(target), len(target), "}")]:
            words = target[done:start]
            if loud:
                letters = zip(words, capitals[done:start], strict=True)
                words = "".join(letter.upper() if up else letter for letter, up in letters)
            words = self.escape(words)
            if self._unit.in_message and value.startswith(("{", "}", "#")):
                words = _LONE_APOSTROPHE.sub("''", words)
            parts += [words, value]
            done = max(done, end)
        return "".join(parts[:-1])

    def escape(self, words: str) -> str:
        return self._unit.flow.escape(words.translate(self._escapes) if self._escapes else words)

    def _words(self, start: int, end: int) -> str:
        return as_read(
            self._route, self.casing.text[start - self._unit.start : end - self._unit.start]
        )

    def _space(self, start: int, end: int) -> tuple[int, int, str, bool]:
        """What the model sees of a hidden span. A word that a line's end has cut is whole again."""
        text = self._unit.flow.text
        if (cut := _BROKEN_WORD.match(text, start)) and cut.end() == end:
            compound = self._lexicon.knows(cut[2]) and not self._lexicon.knows(cut[1] + cut[2])
            carried = self.casing.text[start - 1 - self._unit.start] != "-"
            return start - (not (compound or carried)), end, "", False
        return start, end, " " * bool(_VISIBLE_SPACE.search(text, start, end)), False

    def _is_carried(self, at: int) -> bool:
        return any(k.start <= at < k.end and k.kind is not Kind.TERM for k in self._unit.kept)

    def _value(self, slot: Slot, target: str, start: int) -> str:
        flow, kept = self._unit.flow, slot.kept
        if kept.kind is not Kind.TERM:
            return flow.written(kept.start, kept.end)
        term = kept.reading
        opens = not any(map(str.isalnum, target[:start])) and flow.text[self._unit.start].isupper()
        if opens and term.split()[0].islower() and term != slot.written.lower():
            term = term[0].upper() + term[1:]
        return self.escape(term)

    def _glue(self, slot: Slot, target: str, start: int, end: int) -> list[int]:
        """A span that touched a word in the source touches its neighbour again."""
        unit, kept = self._unit, slot.kept
        if kept.kind in (Kind.TERM, Kind.WORD):
            return []
        sides = [
            (kept.start - 1, start - 1, start - 2, kept.start > unit.start),
            (kept.end, end, end + 1, kept.end < unit.end),
        ]
        return [
            space
            for source, space, beyond, inside in sides
            if inside
            and _WORDY.match(unit.flow.text, source)
            and beyond >= 0
            and target[space : space + 1] == " "
            and _WORDY.match(target, beyond)
        ]

    def _tags(self) -> list[Mark]:
        """The tags that move, less those that travel inside a kept span."""
        unit, flow = self._unit, self._unit.flow
        if not flow.marks:
            return []
        carried = {
            index
            for kept in unit.kept
            if kept.kind is not Kind.TERM
            for index in flow.inside(kept.start, kept.end)
        }
        own = [index for index in flow.movable(unit.start, unit.end) if index not in carried]
        places: dict[int | None, int] = {index: place for place, index in enumerate(own)}
        return [replace(flow.marks[i], partner=places.get(flow.marks[i].partner)) for i in own]

    def _gap(self, start: int, end: int) -> Mark:
        """White space with tags in it has one part that moves. The others stay with their tags."""
        flow, marks = self._unit.flow, self._marks
        first, last = bisect_right(marks, start, key=_AT), bisect_left(marks, end, key=_AT)
        inner = marks[first:last]
        ends = [
            m.at for m in inner if m.role is Role.CLOSE and (m.partner is None or m.partner < first)
        ]
        own_start = max(ends, default=start)
        own_end = next((m.at for m in inner if m.at > own_start), end)

        def written(left: int, right: int) -> str:
            return "".join(flow.written(index, index + 1) for index in range(left, right))

        edges = [start, *(mark.at for mark in inner), end]
        for index, mark in enumerate(inner):
            before, at, after = edges[index : index + 3]
            if at <= own_start:
                marks[first + index] = replace(mark, at=start, text=written(before, at) + mark.text)
            else:
                marks[first + index] = replace(mark, at=end, text=mark.text + written(at, after))
        spaced = _VISIBLE_SPACE.search(flow.text, start, end)
        return Mark(start, Role.GAP if spaced else Role.POINT, written(own_start, own_end))


def _has_only_plain_spaces(text: str) -> bool:
    """Far quicker than a search for HIDDEN."""
    return text.isprintable() and "  " not in text


def _escapes(written: Mapping[str, str]) -> dict[int, str]:
    """A model may write the apostrophe that it read in another form."""
    table = {ord(character): escape for character, escape in written.items()}
    if "’" in written:
        table.setdefault(ord("'"), written["’"])
    return table


def extent(unit: Unit) -> Span:
    """Where a sentence is in the document, with the tags at its edges that move with its words."""
    flow = unit.flow
    start, end = flow.span(unit.start, unit.end)
    if marks := flow.movable(unit.start, unit.end):
        last = flow.marks[marks[-1]]
        return min(start, flow.marks[marks[0]].start), max(end, last.start + len(last.text))
    return start, end
