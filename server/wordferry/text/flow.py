"""A run of plain text, such as a paragraph, with its tags and its way back to the document."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter

from wordferry.base.errors import NestingTooDeepError
from wordferry.base.results import Span
from wordferry.text.pairs import Matches

MAX_DEPTH = 512  # of elements, as in web browsers
OBJECT = "\ufffc"  # in a flow's text: markup that reads as a word, such as <code>ls</code>

_AT, _START = attrgetter("at"), attrgetter("start")
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


class Role(Enum):
    OPEN = auto()
    CLOSE = auto()
    POINT = auto()  # a tag that stands alone
    GAP = auto()  # white space other than one plain space


class LineBreaks(Enum):
    """What a caller says of them. Otherwise each is judged by the lines around it."""

    END = auto()  # a sentence
    WRAP = auto()


class Setting(Enum):
    """What surrounds a flow's text."""

    PLAIN = auto()
    ELEMENT = auto()
    CDATA = auto()


@dataclass(slots=True)
class Mark:
    """Something between two characters that the model does not see."""

    at: int
    role: Role
    text: str
    start: int = 0  # in the document
    partner: int | None = None  # the index of the other tag of a pair; pairs are always nested


@dataclass(frozen=True, slots=True)
class Flow:
    document: str
    text: str
    starts: Sequence[int]  # where each character is in the document
    ends: Sequence[int]
    marks: Sequence[Mark] = field(default=())
    setting: Setting = Setting.PLAIN
    wraps: bool = False  # whether a line break is only a space, as in HTML
    # By offset: how an escaped character was written, and the sign before an accelerator's letter.
    escapes: Mapping[int, str] = field(default_factory=dict)
    keys: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def plain(cls, text: str) -> "Flow":
        return cls(text, text, range(len(text)), range(1, len(text) + 1))

    def span(self, start: int, end: int) -> Span:
        """Where a part of the text is in the document."""
        return self.starts[start], self.ends[end - 1]

    def escape(self, text: str) -> str:
        if self.setting is Setting.ELEMENT:
            return text.translate(_ESCAPES)
        return text.replace("]]>", "]] >") if self.setting is Setting.CDATA else text

    def written(self, start: int, end: int) -> str:
        """A part of the text as the document has it, with the tags inside it.

        HTML lets `<` and `&` stand bare before some characters only, so they get escaped.
        """
        done, last = self.span(start, end)
        parts = []
        if self.setting is Setting.ELEMENT:
            for index in range(start, end):
                if self.text[index] in "<&" and self.ends[index] - self.starts[index] == 1:
                    parts += [
                        self.document[done : self.starts[index]],
                        self.escape(self.text[index]),
                    ]
                    done = self.ends[index]
        return "".join([*parts, self.document[done:last]])

    def inside(self, start: int, end: int) -> range:
        """The indices of the marks between the first and the last character of a part."""
        first = bisect_right(self.marks, start, key=_AT)
        return range(first, max(first, bisect_left(self.marks, end, key=_AT)))

    def balanced(self, start: int, end: int) -> bool:
        """Whether the marks inside a part can move with it."""
        inside = self.inside(start, end)
        marks = (self.marks[index] for index in inside)
        return all(
            m.role is Role.POINT or (m.partner is not None and m.partner in inside) for m in marks
        )

    def movable(self, start: int, end: int) -> range:
        """The marks inside a part, and their partners at its edges."""
        inside = self.inside(start, end)
        first, last = inside.start, inside.stop - 1
        for index in inside:
            partner = self.marks[index].partner
            if partner is not None and self.marks[partner].at in (start, end):
                first, last = min(first, partner), max(last, partner)
        return range(first, last + 1)


class Kind(Enum):
    OPAQUE = auto()
    NUMBER = auto()  # a placeholder for one
    DECORATION = auto()  # an emoji, which the sentence does not need
    SYMBOL = auto()  # one that the model has, but may drop
    WORD = auto()  # has a character that the model lacks
    FOREIGN = auto()  # words in a script that it lacks
    TERM = auto()  # of the glossary


@dataclass(frozen=True, slots=True)
class Kept:
    """A part of a flow's text whose translation is settled beforehand."""

    start: int
    end: int
    kind: Kind = Kind.OPAQUE
    reading: str = ""  # a term's translation, a word in letters that the model has, or a number
    ordered: bool = False  # takes the next argument, as %s does, or opens or ends a block
    branches: Sequence["SourceSentence"] = ()  # the sentences inside an ICU message
    inflected: bool = False  # a term in its plural, whose `reading` is the singular's

    @property
    def is_ordinary_word(self) -> bool:
        """Such as "naïve", and unlike a name."""
        return self.kind is Kind.WORD and self.reading.isalpha() and self.reading.islower()


@dataclass(frozen=True, slots=True)
class SourceSentence:
    """A sentence, as a range of its flow's text."""

    flow: Flow
    start: int
    end: int
    kept: Sequence[Kept] = ()
    in_message: bool = False  # of ICU, where an apostrophe can quote what follows
    matches: Matches | None = None  # of a translation memory

    def part(self, start: int, end: int) -> "SourceSentence":
        """The range must not cut a kept span."""
        if start == self.start and end == self.end:
            return self
        first, last = (bisect_left(self.kept, offset, key=_START) for offset in (start, end))
        kept = self.kept[first:last]
        return SourceSentence(self.flow, start, end, kept, self.in_message, self.matches)


def extent(sentence: SourceSentence) -> Span:
    """Where a sentence is in the document, with the tags at its edges that move with its words."""
    flow = sentence.flow
    start, end = flow.span(sentence.start, sentence.end)
    if marks := flow.movable(sentence.start, sentence.end):
        last = flow.marks[marks[-1]]
        return min(start, flow.marks[marks[0]].start), max(end, last.start + len(last.text))
    return start, end


def check_depth(depth: int, what: str, offset: int, limit: int = MAX_DEPTH) -> None:
    if depth > limit:
        raise NestingTooDeepError(
            f"The text's {what} are nested more than {limit} deep at offset {offset:,}."
        )
