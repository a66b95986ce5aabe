"""Takes one sentence through the four stages: prepare, decode, check and restore."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from wordferry.base.results import Hypothesis, ResultWarning, WarningCode
from wordferry.text.flow import SourceSentence, extent
from wordferry.translate.check.adapted import AdaptationCheck
from wordferry.translate.check.grounding import Fault
from wordferry.translate.check.inspection import Inspector, codes
from wordferry.translate.check.quality import quality
from wordferry.translate.check.verification import FLAWS, Verifier
from wordferry.translate.decode.adaptation import leaning_on, with_datastore
from wordferry.translate.decode.jobs import hypothesis
from wordferry.translate.decode.search import Candidate, Searched, SegmentDecoder
from wordferry.translate.decode.terms import with_inflected_terms
from wordferry.translate.links import Positions, link_source
from wordferry.translate.pivot import SecondHop
from wordferry.translate.prepare.placeholders import without_stand_ins
from wordferry.translate.prepare.segments import SourceSegment, segments
from wordferry.translate.request import Request
from wordferry.translate.restore.assembly import PendingSegment, TranslatedSegment
from wordferry.translate.restore.empty_links import decoded_words
from wordferry.translate.restore.finish import restored
from wordferry.translate.restore.messages import translated_messages
from wordferry.translate.restore.recalled import recalled
from wordferry.translate.steps import Steps

_Ranked = list[tuple[Candidate, Hypothesis]]  # best first, each with its scores
_FOREIGN = "The model can read none of this sentence, so it comes back unchanged."


def translate_segment(
    request: Request,
    segment: SourceSegment,
    prefix: str = "",
    whole: bool = False,
    done: Searched | None = None,
    fault: Fault | None = None,
) -> PendingSegment:
    """If `whole`, the prefix is all of the translation.

    A search that is `done` is not repeated, nor is the examination that found its `fault`.
    """
    if (matches := segment.sentence.matches) and matches.recalled:
        links = Positions("A pivot") if request.onward else link_source(request.route, ())
        steps = recalled(request, segment, matches, links, partial(decoded_words, request))
        return PendingSegment(matches.recalled.span, steps)
    stages = _Stages(request, segment, prefix, whole)
    return PendingSegment(stages.span, stages.run(done, fault), stages.settled)


class _Stages:
    def __init__(self, request: Request, segment: SourceSegment, prefix: str, whole: bool) -> None:
        self.span = extent(segment.sentence)
        self._verifies = request.last.settings.verify and not prefix
        self._request = request.unstreamed() if self._verifies and request.last.stream else request
        self._segment, self._prefix, self._whole = segment, prefix, whole
        self._decoder: SegmentDecoder | None = None
        self._streaming_hop: SecondHop | None = None

    def settled(self, tokens: Sequence[int]) -> str:
        streamed = self._streaming_hop or (self._decoder and self._decoder.streamed)
        return self._segment.sentence.flow.escape(streamed.settled(tokens)) if streamed else ""

    def run(self, done: Searched | None, fault: Fault | None) -> Steps[TranslatedSegment]:
        request, segment = self._request, self._segment
        if segment.foreign:
            return TranslatedSegment(
                (), 0, (ResultWarning(WarningCode.UNTRANSLATED, _FOREIGN, self.span),)
            )
        # Prepare, decode and check.
        segment = yield from with_inflected_terms(request, segment)
        segment = yield from with_datastore(request, segment)
        self._inspector = Inspector(request, self._verifies)
        decoder, best, verifier = yield from self._checked(segment, done, fault)
        check = AdaptationCheck(request.route)
        while self._verifies and segment.datastore:
            searched = (decoder.n_best.shown, decoder.n_best.job, decoder.n_best.best)
            if not (fewer := (yield from check.with_fewer_matches(segment, *searched))):
                break
            decoder, best, verifier = yield from self._checked(segment := fewer)
        # A match may have caused a flaw, or a retry that then owes nothing to the memory.
        needless = decoder is not self._decoder and not decoder.n_best.best.overruled
        if self._verifies and segment.datastore and (needless or codes(best) & FLAWS):
            alone = yield from self._checked(plain := leaning_on(segment, ()))
            if codes(alone[1]) < codes(best) or (needless and codes(alone[1]) == codes(best)):
                segment, (decoder, best, verifier) = plain, alone
        tokens = len(decoder.n_best.job.source)
        if withheld := self._withheld(best, tokens):
            return withheld
        score, middle = quality(request.route.model, decoder.n_best.best, len(best.problems)), ""
        ranked = yield from self._ranked(decoder, best, verifier)
        if request.onward:  # all four stages again, from the pivot's language
            hop = SecondHop(request.onward, *ranked[0])
            if request.onward.stream and decoder.prepared.plain and not segment.clause_of:
                self._streaming_hop = hop
            ranked = yield from hop.steps(translate_segment, self._prefix, self._whole)
            if withheld := self._withheld(ranked[0][0], tokens):
                return withheld
            score, middle = min(score, hop.quality), hop.plain
        # Restore.
        held = (decoder.prepared.placeholders, segment.sentence.flow)
        messages, warnings = yield from translated_messages(*held, self._branch)
        words = partial(decoded_words, request)
        hypotheses, source = [], (decoder.prepared, decoder.n_best.input)
        for candidate, scored in ranked:
            text = yield from restored(request, *source, candidate, messages, words)
            hypotheses.append(scored if text == scored.text else replace(scored, text=text))
        warnings += [ResultWarning(*problem, self.span) for problem in ranked[0][0].problems]
        return TranslatedSegment(
            (*hypotheses,), tokens, (*warnings,), middle, score, *segment.origin
        )

    def _checked(
        self, segment: SourceSegment, done: Searched | None = None, fault: Fault | None = None
    ) -> Steps[tuple[SegmentDecoder, Candidate, Verifier]]:
        """Decodes, and checks. That may decode again."""
        self._decoder = decoder = SegmentDecoder(self._request, segment, self._prefix, self._whole)
        decoder.done = done
        best = self._inspector.inspected(decoder, (yield from decoder.search()))
        verifier = Verifier(self._request, segment, self._inspector, fault)
        if self._verifies:
            decoder, best = yield from verifier.verified(decoder, best)
        return decoder, best, verifier

    def _ranked(
        self, decoder: SegmentDecoder, best: Candidate, verifier: Verifier
    ) -> Steps[_Ranked]:
        """The best, and those of its rivals that are no inventions and add no flaw."""
        ranked: _Ranked = []
        for decoded in decoder.n_best.decoded[: self._request.settings.n_best]:
            if (
                ranked
                and self._verifies
                and (yield from verifier.invented(decoder.n_best, decoded))
            ):
                continue
            phrases = without_stand_ins(decoded.phrases, decoder.prepared.placeholders)
            candidate = best
            if ranked:
                candidate = yield from decoder.candidate(decoded)
                candidate = self._inspector.inspected(decoder, candidate)
                if self._request.last.settings.verify and self._is_worse(decoder, candidate, best):
                    continue
            ranked.append((candidate, hypothesis(candidate.text, decoded, phrases)))
        return ranked

    def _is_worse(self, decoder: SegmentDecoder, rival: Candidate, best: Candidate) -> bool:
        """A sentence's warnings are those of its best hypothesis, so a rival may add none."""
        changed = self._inspector.changed_quantities(decoder, rival)
        own = codes(rival) | ({WarningCode.NUMBER_MISSING} if changed else set())
        return bool(own & FLAWS - codes(best))

    def _withheld(self, candidate: Candidate, tokens: int) -> TranslatedSegment | None:
        for code, message in candidate.problems:
            if code is WarningCode.WITHHELD:
                source = self._segment.sentence.flow.document[slice(*self.span)]
                return TranslatedSegment.withheld(source, self.span, message, tokens)
        return None

    def _branch(self, branch: SourceSentence) -> Iterable[PendingSegment]:
        request = self._request.unstreamed()
        return (translate_segment(request, segment) for segment in segments(branch, request))
