"""A sentence as the model reads it."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import regex

from wordferry.base.boundaries import WORD_CHARACTER
from wordferry.base.errors import InputTooLongError
from wordferry.base.results import Span
from wordferry.text.flow import Kind, Mark, Role
from wordferry.text.protected import between, blanked
from wordferry.translate.prepare.casing import Casing, recased
from wordferry.translate.prepare.placeholders import make_placeholders
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.prepare.unreadable import INVISIBLE, as_read
from wordferry.translate.request import Request

MAX_SENTENCE_MARKS = 4096
HIDDEN = regex.compile(rf"[\s{INVISIBLE}]{{2,}}|[^\S ]|[{INVISIBLE}]")  # placed like a tag

_FAR = 16  # a text with this many times the words that fit is refused before they are counted
_AT = attrgetter("at")
_VISIBLE_SPACE = regex.compile(r"\s")
WORDY = regex.compile(WORD_CHARACTER, regex.V1)
_BROKEN_WORD = regex.compile(r"(?<=(\p{L}{2,40})-)[ \r]*\n\s*+(?=(\p{Ll}{2,40}))")


@dataclass(frozen=True, slots=True)
class ModelInput:
    """The text for the model, with what is at its offsets."""

    text: str
    marks: list[Mark]
    loud: list[Span]  # the words that were in capitals, unless all were


class PreparedSource:
    """The model sees no tag, one space for any white space, and a stand-in for each kept span.

    It sees each word in its usual case, unless the sentence is `anchored` to a prefix.
    """

    def __init__(self, request: Request, segment: SourceSegment, anchored: bool) -> None:
        self._route = route = request.route
        self.sentence = sentence = segment.sentence
        self._lexicon = request.lexicon
        flow = sentence.flow
        context = blanked(flow.text, sentence.start, sentence.end, sentence.kept, " ")
        most = route.model.manifest.limits.source_tokens
        if not request.options.split and len(context.split(maxsplit=_FAR * most)) > _FAR * most:
            raise InputTooLongError(
                f"The text has more than {_FAR * most:,} tokens and {route.model.name} takes at "
                f"most {most:,}. Let the server split it."
            )
        self.casing = Casing(context)
        if not anchored:
            follows = segment.clause_of and segment.clause_of.start < sentence.start
            after_placeholder = sentence.kept and not WORDY.search(  # as in "'%s' was added"
                flow.text, sentence.start, sentence.kept[0].start
            )
            opens = not (follows or after_placeholder or sentence.in_message)
            english = route.source_tag.partition("-")[0] == "en"
            self.casing = recased(context, request.lexicon, opens, english)
        shown = (flow.text, sentence.kept, self.casing.text)
        self.placeholders = (
            make_placeholders(route, *shown, final=not request.onward) if sentence.kept else []
        )
        offsets = range(sentence.start, sentence.end) if flow.escapes or flow.keys else ()
        self.escapes = _escapes(
            {flow.text[at]: flow.escapes[at] for at in offsets if at in flow.escapes}
        )
        self.keys = [at for at in offsets if at in flow.keys and not self._is_carried(at)]
        self._hidden = [
            found.span()
            for part in between(sentence.start, sentence.end, sentence.kept)
            if not _has_only_plain_spaces(flow.text[slice(*part)])
            for found in HIDDEN.finditer(flow.text, *part)
        ]
        self._marks = self._tags()
        if (count := len(self._marks) + len(self._hidden)) > MAX_SENTENCE_MARKS:
            raise InputTooLongError(
                f"The sentence at offset {flow.starts[sentence.start]:,} has {count:,} tags "
                f"and the limit is {MAX_SENTENCE_MARKS:,}."
            )
        self._marks += [self._gap(*span) for span in self._hidden]

    @property
    def plain(self) -> bool:
        """Whether the model's words are the translation as they come."""
        rewritten = self.sentence.in_message or self.escapes or self.keys
        has_new_case = self.casing.loud or self.casing.raised or self.casing.titled
        return not (self.placeholders or self._marks or rewritten or has_new_case)

    def set_levels(self, levels: Sequence[int]) -> None:
        """Goes back to the stand-ins of an earlier attempt."""
        for placeholder, level in zip(self.placeholders, levels, strict=True):
            placeholder.level = level

    def read(self) -> ModelInput:
        """In the placeholders' present stand-ins."""
        sentence, text = self.sentence, self.sentence.flow.text
        if not (self.placeholders or self._marks or self.casing.loud):
            return ModelInput(self._words(sentence.start, sentence.end), [], [])
        edits = [self._space(*span) for span in self._hidden]
        edits += [(s.kept.start, s.kept.end, s.stand_in.shown, True) for s in self.placeholders]
        loud = () if self.casing.shouted else self.casing.loud
        # The edges of the loud words travel as marks do, to find their offsets.
        edges = [Mark(sentence.start + edge, Role.POINT, "") for span in loud for edge in span]
        marks = [*self._marks, *edges]
        waiting = sorted(range(len(marks)), key=lambda index: -marks[index].at)
        shown, done = "", sentence.start
        for start, end, word, is_placeholder in [
            *sorted(edits),
            (sentence.end, sentence.end + 1, "", False),
        ]:
            while waiting and marks[waiting[-1]].at <= start:
                index = waiting.pop()
                before = self._words(done, marks[index].at)
                marks[index] = replace(marks[index], at=len(shown) + len(before))
            shown += self._words(done, start)
            apart = is_placeholder and any(map(str.isalnum, word))
            if apart and WORDY.match(shown[-1:]):
                shown += " "
            while waiting and marks[waiting[-1]].at < end:  # inside a term
                index = waiting.pop()
                at = len(shown) + (0 if marks[index].role is Role.OPEN else len(word))
                marks[index] = replace(marks[index], at=at)
            shown += word + (" " if apart and WORDY.match(text, end, sentence.end) else "")
            done = end
        offsets = [mark.at for mark in marks[len(self._marks) :]]
        stressed = list(zip(offsets[::2], offsets[1::2], strict=True))
        return ModelInput(shown, marks[: len(self._marks)], stressed)

    def _words(self, start: int, end: int) -> str:
        return as_read(
            self._route, self.casing.text[start - self.sentence.start : end - self.sentence.start]
        )

    def _space(self, start: int, end: int) -> tuple[int, int, str, bool]:
        """What the model sees of a hidden span. A word that a line's end has cut is whole again."""
        text = self.sentence.flow.text
        if (cut := _BROKEN_WORD.match(text, start)) and cut.end() == end:
            compound = self._lexicon.knows(cut[2]) and not self._lexicon.knows(cut[1] + cut[2])
            carried = self.casing.text[start - 1 - self.sentence.start] != "-"
            return start - (not (compound or carried)), end, "", False
        return start, end, " " * bool(_VISIBLE_SPACE.search(text, start, end)), False

    def _is_carried(self, at: int) -> bool:
        return any(k.start <= at < k.end and k.kind is not Kind.TERM for k in self.sentence.kept)

    def _tags(self) -> list[Mark]:
        """The tags that move, less those that travel inside a kept span."""
        sentence, flow = self.sentence, self.sentence.flow
        if not flow.marks:
            return []
        carried = {
            index
            for kept in sentence.kept
            if kept.kind is not Kind.TERM
            for index in flow.inside(kept.start, kept.end)
        }
        own = [
            index for index in flow.movable(sentence.start, sentence.end) if index not in carried
        ]
        places: dict[int | None, int] = {index: place for place, index in enumerate(own)}
        return [replace(flow.marks[i], partner=places.get(flow.marks[i].partner)) for i in own]

    def _gap(self, start: int, end: int) -> Mark:
        """White space with tags in it has one part that moves. The others stay with their tags."""
        flow, marks = self.sentence.flow, self._marks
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
