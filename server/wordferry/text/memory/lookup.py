"""Gives each sentence of a text what a call's memories have for it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, zip_longest

from rapidfuzz.distance import Levenshtein

from wordferry.base.results import Match
from wordferry.base.threads import checkpoint
from wordferry.text.flow import SourceSentence
from wordferry.text.markup.registry import Format
from wordferry.text.memory.exact import NEARLY, ExactFinder, joined
from wordferry.text.memory.index import Found, gist, stems_in
from wordferry.text.memory.names import with_names
from wordferry.text.pairs import Matches
from wordferry.text.units import Document

_LEAST, _MOST, _CHARACTERS = 12, 32, 5  # matches that a sentence leans on; one more for so many
_SMALL, _LEAST_SHARE = 8000, 0.25  # pairs, past which a sentence gets only a share of those
_USUAL_NEW, _STRANGE_NEW = 1, 4  # words that no match has; the second are those beyond the first
_EXAMPLES = 3  # matches, for a language model
_AMPLE = 1000  # pairs
_LONGEST = 4000  # characters of a sentence that may have near matches
_LONGEST_RUN = 64  # sentences that one pair may stand for
_MAY_BE_SAME = 0.5  # a similarity: placeholders can be long


class Lookup:
    """For one call. A near match is at least as similar as the `threshold`."""

    def __init__(self, exact: ExactFinder, threshold: float, adapts: bool) -> None:
        self._exact, self._threshold, self._adapts = exact, threshold, adapts
        # The model must read each match, and a large memory seldom gives the same one twice.
        self._pairs = sum(index.count for index in exact.indexes)
        self._share = max((_SMALL / max(self._pairs, _SMALL)) ** 0.5, _LEAST_SHARE)

    def matched(
        self, document: Document, sentences: Sequence[SourceSentence], recalls: bool
    ) -> Iterator[SourceSentence]:
        """Sentences that one pair stands for come as one. Only with `recalls` does any."""
        plain = document.format is Format.TEXT and not document.only
        if recalls and plain and sentences and (whole := self._exact.whole(document)):
            yield replace(joined(sentences[:1]), matches=whole)
            return
        for _, own in groupby(sentences, lambda sentence: id(sentence.flow)):
            yield from self._run(document, [*own], recalls)

    def _run(
        self, document: Document, run: Sequence[SourceSentence], recalls: bool
    ) -> Iterator[SourceSentence]:
        """Tries all of a flow, then each of its paragraphs, and then each sentence."""
        recalls = recalls and not any(sentence.in_message for sentence in run)
        if len(run) > 1 and recalls and not document.only:
            whole = joined(run)
            if len(run) <= _LONGEST_RUN and (found := self._exact.find(document, whole)):
                yield replace(whole, matches=found)
                return
            if len(paragraphs := _paragraphs(run)) > 1:
                for paragraph in paragraphs:
                    yield from self._run(document, paragraph, recalls)
                return
        yield from (self._sentence(document, sentence, recalls) for sentence in run)

    def _sentence(
        self, document: Document, sentence: SourceSentence, recalls: bool
    ) -> SourceSentence:
        checkpoint()
        core = joined([sentence])
        if recalls and (found := self._exact.find(document, core)):
            return replace(core, matches=found)
        near = self._near(text := sentence.flow.text[core.start : core.end])
        if recalls and sentence.kept and near and near[0][0].similarity >= _MAY_BE_SAME:
            others = [(match.memory, own.pair) for match, own in near[:1]]
            if found := self._exact.find(document, core, others):
                return replace(core, matches=found)
        kept = [
            replace(span, branches=[self._sentence(document, b, False) for b in span.branches])
            if span.branches
            else span
            for span in sentence.kept
        ]
        matches = [match for match, _ in near if match.similarity >= self._threshold]
        if not matches:
            return replace(sentence, kept=kept)
        own = (
            Matches((*matches,), None, self._strangeness(text, matches))
            if self._adapts
            else Matches((*matches[:_EXAMPLES],))
        )
        sentence = SourceSentence(
            sentence.flow, sentence.start, sentence.end, kept, sentence.in_message, own
        )
        return with_names(sentence, matches, self._exact.lexicon) if self._adapts else sentence

    def _strangeness(self, text: str, matches: Sequence[Match]) -> float:
        """That a small memory lacks a word says little."""
        known = " ".join([match.source for match in matches]).lower()
        new = sum([stem not in known for stem in stems_in(text)])
        return min(max(new - _USUAL_NEW, 0) / _STRANGE_NEW, 1.0) * min(self._pairs / _AMPLE, 1.0)

    def _near(self, text: str) -> list[tuple[Match, Found]]:
        """The nearest first. Of pairs with one source and one context, only the newest."""
        if len(text) > _LONGEST or not (own := gist(text)):
            return []
        indexes = self._exact.indexes[::-1]
        most = round(min(_LEAST + len(own) // _CHARACTERS, _MOST) * self._share)
        lists = ([(index.name, found) for found in index.near(own, most)] for index in indexes)
        newest: dict[tuple[str, str], tuple[str, Found]] = {}
        for name, found in filter(None, chain.from_iterable(zip_longest(*lists))):
            known = newest.get(key := (found.source, found.pair.context))
            if (known[1].pair.changed < found.pair.changed) if known else len(newest) < most:
                newest[key] = name, found
        near = []
        for name, found in newest.values():
            similarity = Levenshtein.normalized_similarity(own, gist(found.source[:_LONGEST]))
            match = Match(*found[1:], min(similarity, NEARLY), name, found.pair.context)
            near.append((match, found))
        return sorted(near, key=lambda each: -each[0].similarity)


def _paragraphs(run: Sequence[SourceSentence]) -> list[list[SourceSentence]]:
    paragraphs = [[run[0]]]
    for sentence in run[1:]:
        last, flow = joined(paragraphs[-1][-1:]), sentence.flow
        if not flow.wraps and "\n" in flow.text[last.end : joined([sentence]).start]:
            paragraphs.append([])
        paragraphs[-1].append(sentence)
    return paragraphs
