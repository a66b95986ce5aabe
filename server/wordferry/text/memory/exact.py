"""Finds the pair that a text is, but for its tags, placeholders and numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from wordferry.base.errors import InputError
from wordferry.base.results import Match, Span
from wordferry.base.threads import checkpoint
from wordferry.text.arguments import mismatch
from wordferry.text.documents import plurals
from wordferry.text.flow import SourceSentence, extent
from wordferry.text.glossary import Glossary
from wordferry.text.lexicon import Lexicon
from wordferry.text.markup.registry import Format
from wordferry.text.memory.index import Index, gist
from wordferry.text.memory.templates import TAG, Part, Slot, Sort, Template, refilled
from wordferry.text.pairs import Matches, Pair, Recalled
from wordferry.text.stems import stem
from wordferry.text.units import Document, read_sentences
from wordferry.text.words import word_spans

NEARLY = 0.99  # the similarity of a match that is not the very same text

_MOST_TRIED = 8  # pairs, for one text
_MOST_READ = 2048  # pairs whose templates a call keeps
_MOST_SENTENCES = 64  # of a pair that is taken apart
_LOPSIDED = 2.0  # how far a sentence's growth may differ from that of its pair
_LINE_BREAK = re.compile(r"[ \t]*+[\r\n]\s*")

_Named = tuple[str, Pair]  # with its memory's name
_Sides = tuple[Template, Template]


def joined(sentences: Sequence[SourceSentence]) -> SourceSentence:
    """Those of one flow as one, without the white space around them."""
    flow, start, end = sentences[0].flow, sentences[0].start, sentences[-1].end
    text = flow.text[start:end]
    start, end = start + len(text) - len(text.lstrip()), start + len(text.rstrip())
    kept = [span for sentence in sentences for span in sentence.kept]
    return SourceSentence(flow, start, max(start, end), kept, sentences[0].in_message)


@dataclass
class ExactFinder:
    """For one call. Of several memories' pairs that are equally good, the last one's counts."""

    indexes: Sequence[Index]
    languages: tuple[str, str]
    lexicon: Lexicon
    glossary: Glossary
    repairs: bool
    _read: dict[tuple[Pair, Format], list[_Sides]] = field(default_factory=dict)

    def whole(self, document: Document) -> Matches | None:
        """For a plain text that is a pair's source, letter for letter."""
        text, written = document.text, (document.original or document.text).strip()
        found = [(each.name, pair) for each in self.indexes for pair in each.written_as(written)]
        for name, pair in self._ranked(found, document):
            if self._is_usable(written, pair, pair.target):
                start = len(text) - len(text.lstrip())
                recalled = Recalled((start, len(text.rstrip())), _lined(pair.target, written))
                return Matches((Match(written, pair.target, 1.0, name, pair.context),), recalled)
        return None

    def find(
        self, document: Document, sentence: SourceSentence, others: Sequence[_Named] = ()
    ) -> Matches | None:
        """`others` are pairs to try in place of those that have the sentence's words."""
        text, found = sentence.flow.text[sentence.start : sentence.end], list(others)
        for index in () if others else self.indexes:
            pairs = [*index.worded_as(gist(text), _MOST_TRIED), *index.written_as(text)]
            found += [(index.name, pair) for pair in pairs]
        if not found or sentence.start == sentence.end:
            return None
        asked, best = Template.of(sentence, span := extent(sentence)), None
        ranked = self._ranked(found, document)
        for name, pair in islice(ranked, 3 * _MOST_TRIED):
            for source, target in self._sides(pair, document.format):
                own = self._recalled(asked, span, source, target)
                if own and self._is_usable(text, pair, _text(target)):
                    same = _text(source).split() == _text(asked).split()
                    match = Match(
                        _text(source), _text(target), 1.0 if same else NEARLY, name, pair.context
                    )
                    if same or (document.context and pair.context == document.context):
                        return Matches((match,), own) if same or self.repairs else None
                    best = best or Matches((match,), own)
        return best if self.repairs else None

    def _ranked(self, found: Sequence[_Named], document: Document) -> list[_Named]:
        """By context, and then from the newest. A plural form takes only pairs of that form."""
        count, language = document.counts.get(""), self.languages[1]
        form = plurals.form_of(language, int(count)) if count else ""
        simple = sum(map(bool, plurals.categories(language).values())) <= 2

        def fits(pair: Pair) -> bool:
            return not form or (plurals.category(pair.context) or form * simple) == form

        def rank(named: _Named) -> tuple[bool, float]:
            context = named[1].context
            if own := plurals.category(context):
                context = context.removesuffix(own).removesuffix("_")
            return document.context in (context, named[1].context), named[1].changed

        fitting = [named for named in dict.fromkeys(reversed(found)) if fits(named[1])]
        return sorted(fitting, key=rank, reverse=True) if fitting[1:] else fitting

    def _is_usable(self, text: str, pair: Pair, target: str) -> bool:
        """Not if it would break a program's string, or lacks a term that the call demands."""
        if mismatch(pair.source, pair.target, plurals.is_small(pair.context)):
            return False
        terms = self.glossary.find(text, 0, len(text), self.languages[0])
        written = self._stems(target) if terms else ""
        return all(self._stems(term.reading) in written for term in terms)

    def _stems(self, text: str) -> str:
        words = (stem(text[start:end], self.languages[1]) for start, end in word_spans(text))
        return f" {' '.join(words)} "

    def _recalled(
        self, asked: Template, span: Span, source: Template, target: Template
    ) -> Recalled | None:
        lines = not asked.flow.wraps
        if parts := refilled(asked, source, target, self.languages, lines):
            return Recalled(span, _lined(asked.write(parts), asked.shape(lines)))
        bare = asked.without_marks()
        for lone_tags in (False, True):
            own, other = (side.without_marks(lone_tags) for side in (source, target))
            if parts := refilled(bare, own, other, self.languages, False):
                return _unplaced(asked, span, parts)
        return None

    def _sides(self, pair: Pair, kind: Format) -> Iterator[_Sides]:
        """A pair may have been saved with the markup of the document that it came from."""
        has_markup = kind is not Format.TEXT and any(sign in pair.source for sign in "<&")
        for own in [kind] * has_markup + [Format.TEXT]:
            if (pair, own) not in self._read:
                checkpoint()
                if len(self._read) > _MOST_READ:
                    self._read.clear()
                self._read[pair, own] = [*self._templates(pair, own)]
            yield from self._read[pair, own]

    def _templates(self, pair: Pair, kind: Format) -> Iterator[_Sides]:
        """Those of all of it, and of its sentences if each plainly has one partner."""
        sources, targets = map(self._sentences, pair[:2], [kind] * 2, self.languages)
        if not (sources and targets):
            return
        yield _template(sources), _template(targets)
        if 1 < len(sources) == len(targets) <= _MOST_SENTENCES:
            growth = len(pair.target) / len(pair.source)
            sides = [*zip(sources, targets, strict=True)]
            ratios = ((b.end - b.start + 10) / (a.end - a.start + 10) / growth for a, b in sides)
            if all(1 / _LOPSIDED < ratio < _LOPSIDED for ratio in ratios):
                yield from ((_template([a]), _template([b])) for a, b in sides)

    def _sentences(self, text: str, kind: Format, language: str) -> list[SourceSentence]:
        """None if reading it in that format would leave out more than tags."""
        with suppress(InputError):
            if len((document := Document(text, kind)).flows) == 1:
                found = [*read_sentences(document, document.flows, language, True, self.lexicon)]
                start, end = extent(joined(found)) if found else (0, 0)
                return [] if TAG.sub("", text[:start] + text[end:]).strip() else found
        return []


def _template(sentences: Sequence[SourceSentence]) -> Template:
    return Template.of(sentence := joined(sentences), extent(sentence))


def _text(template: Template) -> str:
    return "".join([part if isinstance(part, str) else part.written for part in template.parts])


def _lined(target: str, source: str) -> str:
    """One line stays one line."""
    return target if "\n" in source else _LINE_BREAK.sub(" ", target)


def _unplaced(asked: Template, span: Span, parts: Sequence[Part]) -> Recalled | None:
    """The match's words. The model is to place the sentence's tags and line breaks among them."""
    has_marks = any(slot.sort is Sort.MARK for slot in asked.slots)
    if not (has_marks or "\n" in asked.shape(not asked.flow.wraps)):
        return Recalled(span, _lined(asked.write(parts), ""))
    kept = [part.index for part in parts if isinstance(part, Slot)]
    if sorted(kept) != [slot.index for slot in asked.slots if slot.sort is Sort.KEPT]:
        return None
    return Recalled(span, "", tuple([p if isinstance(p, str) else p.index for p in parts]))
