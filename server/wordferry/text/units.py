"""Finds the sentences of a text in any format. All that lies between them stays as it is."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from operator import attrgetter

from wordferry.base.results import Span
from wordferry.base.threads import checkpoint
from wordferry.text.escapes import unescaped
from wordferry.text.flow import OBJECT, Flow, Kept, Kind, LineBreaks, Role, SourceSentence
from wordferry.text.icu import Choice, Choices
from wordferry.text.lexicon import Lexicon
from wordferry.text.lines import unwrapped_lines
from wordferry.text.markup.registry import READERS, Format
from wordferry.text.markup.rules import NO_RULES, TagRules
from wordferry.text.protected import between, blanked, find_protected, may_be_protected
from wordferry.text.sentences import sentence_ends

_HASH = re.compile(r"(?<!')#")
_INITIAL = re.compile(r"X(?=\.)")
_LINE = re.compile(r"[^\r\n]+")
_WORDS_AND_A_STOP = re.compile(r"\w[\w ,'’\"()-]*+[.?!]?")
_START = attrgetter("start")


@dataclass(slots=True)
class Document:
    """A text, which is parsed at most once."""

    text: str
    format: Format
    tags: TagRules = NO_RULES
    breaks: LineBreaks | None = None
    # The number to show the model for each of ICU's plural forms, and under "" for the text itself.
    counts: Mapping[str, str] = field(default_factory=dict)
    only: Sequence[Span] = ()  # the parts to translate, in order, if not all of it
    context: str = ""  # its key, by which a memory chooses among translations
    comment: str = ""  # on its entry, for a translator
    before: str = ""  # the words of its file's text before it
    original: str = ""  # as its file has it, if it has been rewritten for the model
    _flows: list[Flow] | None = None

    @property
    def flows(self) -> list[Flow]:
        if self._flows is None:
            self._flows = READERS[self.format](self.text, self.tags)
        return self._flows

    def is_wanted(self, sentence: SourceSentence) -> bool:
        if not self.only or sentence.start == sentence.end:
            return True
        at = sentence.flow.starts[sentence.end - 1]
        before = bisect_right(self.only, at, key=lambda span: span[0])
        return bool(before) and at < self.only[before - 1][1]

    def without_markup(self, spans: Iterable[Span]) -> list[Flow]:
        """The words that each span has, with their way back to the text."""
        flows = [Flow.plain(self.text)] if self.format is Format.TEXT else self.flows
        parts = []
        for start, end in spans:
            checkpoint()
            flow = flows[bisect_left(flows, end, key=lambda flow: flow.starts[0]) - 1]
            part = slice(bisect_left(flow.starts, start), bisect_left(flow.starts, end))
            words = flow.text[part].replace(OBJECT, " ")
            parts.append(Flow(self.text, words, flow.starts[part], flow.ends[part]))
        return parts


def read_sentences(
    document: Document, flows: Iterable[Flow], language: str, split: bool, lexicon: Lexicon
) -> Iterator[SourceSentence]:
    for written in flows:
        checkpoint()
        if not (written.marks or document.only) and _is_one_sentence(written.text):
            yield SourceSentence(written, 0, len(written.text))
            continue
        flow = unescaped(written, lexicon)
        splitter = _Splitter(document, flow, language, split, lexicon)
        found = splitter.sentences(0, len(flow.text), 0, document.counts.get(""))
        yield from filter(document.is_wanted, found) if document.only else found


def _is_one_sentence(text: str) -> bool:
    """Most texts are, and have nothing to keep or to unescape either."""
    if "_" in text or "  " in text or not _WORDS_AND_A_STOP.fullmatch(text):
        return False
    return not may_be_protected(text)


class _Splitter:
    def __init__(
        self, document: Document, flow: Flow, language: str, split: bool, lexicon: Lexicon
    ) -> None:
        self._document = document
        self._lexicon = lexicon
        self._flow = flow
        self._language = language
        self._split = split
        self._choices = Choices(flow.text)

    def sentences(
        self, start: int, end: int, depth: int = 0, count: str | None = None
    ) -> Iterator[SourceSentence]:
        """`count` is how to read #, in a branch where it stands for a number."""
        messages: list[Kept] = []
        for choice in self._choices.outermost(start, end, depth):
            checkpoint()
            branches = list(self._branches(choice, depth, count))
            if self._flow.balanced(choice.start, choice.end):
                messages.append(Kept(choice.start, choice.end, branches=branches))
            else:  # a tag crosses its edge, so it cannot move
                yield from self._sentences(start, choice.start, messages, count)
                yield from branches
                start, messages = choice.end, []
        yield from self._sentences(start, end, messages, count)

    def _branches(self, choice: Choice, depth: int, count: str | None) -> Iterator[SourceSentence]:
        for branch in choice.branches:
            if choice.counts:
                usual = "1" if branch.selector in ("one", "=1") else ""
                count = self._document.counts.get(branch.selector, usual)
            yield from self.sentences(branch.start, branch.end, depth + 1, count)

    def _sentences(
        self, start: int, end: int, messages: list[Kept], count: str | None
    ) -> Iterator[SourceSentence]:
        text = self._flow.text
        kept = list(messages)
        for first, last in between(start, end, messages):
            found = list(find_protected(text, first, last))
            kept += found
            if count is not None:
                kept += [
                    Kept(*sign.span(), Kind.NUMBER, count)
                    for part in between(first, last, found)
                    for sign in _HASH.finditer(text, *part)
                ]
        kept.sort(key=_START)
        if count and self._document.counts and not any(span.reading for span in kept):
            _mark_count(kept, count)
        whole = SourceSentence(self._flow, start, end, kept, bool(self._choices))
        if not self._split:
            yield whole
            return
        lone = {span.start - start for span in kept if span.end - span.start == 1}
        probe = _INITIAL.sub(  # the stop after an emoji is not that of an initial
            lambda x: "%" if x.start() in lone else "X", blanked(text, start, end, kept, "X")
        )
        for first, last in self._lines(probe):
            checkpoint()
            ends = {first + offset for offset in sentence_ends(probe[first:last], self._language)}
            ends.update(
                at - start
                for at in self._seams(start + first, start + last)
                if probe[at - start - 1] != "X"
            )
            for left, right in pairwise([first, *sorted(ends), last]):
                if probe[left:right].strip():
                    yield whole.part(start + left, start + right)

    def _lines(self, probe: str) -> Iterable[Span]:
        if self._document.breaks is LineBreaks.END:
            return (line.span() for line in _LINE.finditer(probe))
        wraps = self._flow.wraps or self._document.breaks is LineBreaks.WRAP
        return unwrapped_lines(probe, wraps, self._language, self._lexicon)

    def _seams(self, start: int, end: int) -> Iterator[int]:
        """Where only tags part two texts: <a>Home</a><a>About us</a>."""
        text, marks = self._flow.text, self._flow.marks
        for index in self._flow.inside(start, end):
            at = marks[index].at
            before, after = text[at - 1], text[at]
            reopens = marks[index].role is Role.OPEN and index and marks[index - 1].at == at
            if (
                reopens
                and marks[index - 1].role is Role.CLOSE
                and before.islower()
                and after.isupper()
            ):
                yield at


def _mark_count(kept: list[Kept], count: str) -> None:
    """The placeholder that a plural form agrees with: the first for a number, or the only one."""
    numbers = [index for index, span in enumerate(kept) if span.kind is Kind.NUMBER]
    others = [i for i, span in enumerate(kept) if span.kind is Kind.OPAQUE and not span.branches]
    for index in numbers[:1] or others * (len(others) == 1):
        kept[index] = replace(kept[index], kind=Kind.NUMBER, reading=count)
