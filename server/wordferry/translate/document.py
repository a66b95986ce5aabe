"""One text of a call: its sentences as pending, and their results as a translation."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice, pairwise

from wordferry.base.errors import InputTooLongError, InvalidFieldError
from wordferry.text.clauses import CLAUSE_TOKENS
from wordferry.text.flow import OBJECT, Flow, SourceSentence
from wordferry.text.markup.registry import Format
from wordferry.text.sentences import sentence_ends
from wordferry.text.units import Document, read_sentences
from wordferry.translate.decode.jobs import check_prefix
from wordferry.translate.llm.asking import Asker, Surroundings
from wordferry.translate.llm.sentence import prompted_segments
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.raw import raw_segments
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment
from wordferry.translate.restore.seams import seam
from wordferry.translate.sentence import translate_segment

MAX_SENTENCES = 1 << 18  # in one call
_BEFORE = 240  # characters before a sentence that a language model is shown

Way = Callable[[SourceSentence], Iterable[tuple[SourceSegment, PendingSegment]]]


class SegmentedDocument:
    """Raises an InputError if the text cannot be read, or has more sentences than `room`."""

    def __init__(
        self, request: Request, asker: Asker | None, source: Document, prefix: str, room: int
    ) -> None:
        self.source, text = source, source.text
        self._request, self._asker, self._prefix = request, asker, prefix.strip()
        options, route = request.options, request.route
        self._raw = list(raw_segments(request, asker, text, prefix)) if options.raw else []
        self.sentences: list[SourceSentence] = []
        if not options.raw:
            # A prefix has its own asterisks and brackets.
            as_typed = self._prefix and options.format is Format.TEXT
            flows = [Flow.plain(text)] if as_typed else self.source.flows
            sentences = read_sentences(
                source, flows, route.source_tag, options.split, request.lexicon
            )
            self.sentences = list(islice(sentences, room + 1))
            if self._prefix and not any(
                u.flow.text[u.start : u.end].strip() for u in self.sentences
            ):
                raise InvalidFieldError("target_prefix", "needs a text to translate.")
        if len(self.sentences) > room:
            raise InputTooLongError(
                f"With this text the call has more than {MAX_SENTENCES:,} sentences. Send it in "
                "parts."
            )
        if (
            self.sentences and self._prefix
        ):  # a long sentence goes in clauses, each with a part of the prefix
            check_prefix(
                request.last, self._prefix, len(self.sentences) + len(text) // CLAUSE_TOKENS
            )
        self._prefixes = (
            _sentences(self._prefix, request) if self._prefix and self.sentences else []
        )

    @property
    def has_prefix(self) -> bool:
        return bool(self._prefix)

    def pending(self, way: Way) -> Iterator[tuple[SourceSegment | None, PendingSegment]]:
        """In the text's order. Each sentence of the prefix goes with one of the text."""
        yield from ((None, pending) for pending in self._raw)
        last = None
        for segment, pending in self._segments(way):
            if last:
                pending.seam = seam(self._request.provenance, last, segment)
            yield segment, pending
            last = segment

    def _segments(self, way: Way) -> Iterator[tuple[SourceSegment, PendingSegment]]:
        request, sentences, prefixes = self._request, iter(self.sentences), self._prefixes
        if request.lookup:
            sentences = request.lookup.matched(self.source, self.sentences, not self._prefix)
        ahead: list[SourceSegment] = []
        while len(ahead) < len(prefixes) and (sentence := next(sentences, None)):
            ahead += segments(sentence, request, anchored=True)
        given = min(len(ahead), len(prefixes))
        for index, segment in enumerate(ahead):
            whole = index + 1 < given
            rest = " ".join(prefixes[index:]) if index + 1 == given else ""
            yield (
                segment,
                translate_segment(request, segment, prefixes[index] if whole else rest, whole),
            )
        for sentence in sentences:
            if self._asker:
                around = self.surroundings(sentence)
                yield from prompted_segments(request, self._asker, sentence, around)
            else:
                yield from way(sentence)

    def surroundings(self, sentence: SourceSentence) -> Surroundings:
        """With the words before it, which reach back into the last paragraph or text."""
        source, flow = self.source, sentence.flow
        own = (
            ""
            if sentence.in_message
            else flow.text[max(0, sentence.start - _BEFORE) : sentence.start]
        )
        earlier = self._earlier.get(id(flow), source.before)[-_BEFORE:]
        before = " ".join(f"{earlier} {own}".replace(OBJECT, "").split())
        if len(before) > _BEFORE:  # from a sentence's start, if it has one
            before = before[-_BEFORE:]
            ends = sentence_ends(before, self._request.route.source_tag)
            before = before[next(ends, before.find(" ") + 1) :].strip()
        has_words = any(map(str.isalpha, before))
        return Surroundings(before * has_words, source.context[:_BEFORE], source.comment)

    @cached_property
    def _earlier(self) -> dict[int, str]:
        """The text of the flow before each."""
        flows = {id(sentence.flow): sentence.flow for sentence in self.sentences}
        return {id(flow): last.text for last, flow in pairwise(flows.values())}


def _sentences(prefix: str, request: Request) -> list[str]:
    ends = sentence_ends(prefix, request.last.route.target_tag) if request.options.split else ()
    return [prefix[start:end].strip() for start, end in pairwise([0, *ends, len(prefix)])]
