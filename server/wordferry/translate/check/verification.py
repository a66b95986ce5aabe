"""Repairs a candidate that is not true to its source, and withholds one that is beyond repair."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from wordferry.base.errors import CacheTooSmallError, InputTooLongError, quoted, summarize
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.flow import Kept, Kind
from wordferry.translate.check.form import Form, Side
from wordferry.translate.check.grounding import Examination, Fault, is_doubtful, is_guess
from wordferry.translate.check.polarity import negation_problems
from wordferry.translate.check.quantities import Quantities, Quantity
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.check.terms import term_problems
from wordferry.translate.decode import retries
from wordferry.translate.decode.consensus import Consensus
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate, NBest, SegmentDecoder
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_SHORTFALL = 0.6  # of what earns a warning, from which a clause may be missing
_AGREEING = 2  # retries that give the same translation, and so answer a mere suspicion
_PINNINGS = 2  # since a repaired number may gain a wrong unit
_SIGNS = {
    WarningCode.UNTRANSLATED,
    WarningCode.REPETITION,
    WarningCode.TOO_SHORT,
    WarningCode.TOO_LONG,
    WarningCode.LENGTH_LIMIT,
}
_BREAKS = {WarningCode.REPETITION, WarningCode.WORDS_ADDED, WarningCode.PUNCTUATION_CHANGED}
_WORDS = (Kind.TERM, Kind.WORD)
_SHORT_TOKENS = 14
_LABEL_WORDS, _LABEL_TOKENS, _SURE_LABEL = 4, 10, -0.7  # the last is a log-probability
_FLAWS = {
    *_SIGNS,
    *_BREAKS,
    WarningCode.PLACEMENT_GUESSED,
    WarningCode.NUMBER_MISSING,
    WarningCode.WITHHELD,
}

_Decoded = tuple[SegmentDecoder, Candidate]


class Verifier:
    def __init__(self, request: Request, segment: SourceSegment, mends: bool) -> None:
        self._request, self._segment = request, segment
        self._pinned: list[Kept] = []
        self._mends = mends
        tags = request.route.source_tag, request.route.target_tag
        self._checker, self._quantities = (
            Checker(*tags),
            Quantities(*tags, request.last.route.target_tag),
        )

    def inspected(self, decoder: SegmentDecoder, candidate: Candidate) -> Candidate:
        """With its form mended, and the problems that its text still shows."""
        source, request, sentence = decoder.n_best.input.text, self._request, self._segment.sentence
        if self._mends:
            route, spans = request.route, [span for span, _ in candidate.places]
            form = Form(
                Side(route.source_tag, request.lexicon),
                Side(route.target_tag, request.target_lexicon),
            )
            first = next((k.start for k in sentence.kept if k.kind not in _WORDS), sentence.end)
            opening = decoder.prepared.casing.raised or sentence.flow.text[sentence.start : first]
            text = self._quantities.with_separators(source, candidate.text, spans)
            candidate = replace(candidate, text=form.mended(source, text, spans, opening))
        known, found = _codes(candidate), self._checker.problems(source, candidate.text)
        candidate.problems.extend(problem for problem in found if problem[0] not in known)
        return candidate

    def verified(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """These or better ones. What is left to say is among the candidate's problems."""
        if self._is_unsure_label(decoder.n_best, candidate):
            other = yield from self._decoded(Consensus(sound=self._soundness(decoder, candidate)))
            if other and _codes(other[1]) <= _codes(candidate):
                shorter = other[1].text.count(" ") < candidate.text.count(" ")
                if shorter or _codes(other[1]) < _codes(candidate):
                    decoder, candidate = other
        decoder, candidate = yield from self._grounded(decoder, candidate)
        if WarningCode.WITHHELD in _codes(candidate):
            return decoder, candidate
        if self._request.route.model.family.token_by_token and _codes(candidate) & _BREAKS:
            decoder, candidate = yield from self._unbroken(decoder, candidate)
        decoder, candidate = yield from self._with_quantities(decoder, candidate)
        candidate.problems.extend((yield from self._negations(decoder.n_best)))
        if candidate.places and not self._request.onward:
            route, pinned = self._request.route, self._pinned
            candidate.problems.extend((yield from term_problems(route, decoder, candidate, pinned)))
        return decoder, candidate

    def _is_unsure_label(self, n_best: NBest, candidate: Candidate) -> bool:
        source, sentence = n_best.input.text, self._segment.sentence
        grown = " " in candidate.text and " " not in source
        unsure = grown and sum(n_best.best.log_probabilities) < _SURE_LABEL
        return (
            (unsure or bool(_codes(candidate) & _BREAKS))
            and len(n_best.job.source) <= len(self._request.route.framed(())) + _LABEL_TOKENS
            and source[-1].isalnum()
            and source.count(" ") < _LABEL_WORDS
            and not any(kept.kind is Kind.TERM for kept in sentence.kept)
            and self._request.route.model.family.token_by_token
        )

    def _soundness(self, decoder: SegmentDecoder, candidate: Candidate) -> Callable[[str], bool]:
        """Whether a text has no stutter, aside or lone bracket, and no problem that is new."""
        source, others = decoder.n_best.input.text, _codes(candidate) - _BREAKS
        return lambda text: {code for code, _ in self._checker.problems(source, text)} <= others

    def _unbroken(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """Another hypothesis that has no stutter, aside or lone bracket, and no new fault."""
        others, rivals = (
            _codes(candidate) - _BREAKS,
            retries.Rivals(sound=self._soundness(decoder, candidate)),
        )
        source, route = decoder.n_best.input.text, self._request.route
        for retry in (*retries.without_endings(source), rivals, *retries.wrappings(route)[:3]):
            other = yield from self._decoded(retry)
            if (
                other
                and _codes(other[1]) <= others
                and not (yield from self._examined(*other, always=True))
            ):
                return other
        return decoder, candidate

    def _negations(self, n_best: NBest) -> Steps[list[Problem]]:
        """A greedy search has no rivals, so one that was unsure of a short sentence gets some."""
        hypotheses, job = n_best.decoded, n_best.job
        if not self._request.route.model.family.token_by_token:
            return []
        if job.beam_size == 1 and len(job.source) <= _SHORT_TOKENS and is_doubtful(n_best.best):
            with suppress(CacheTooSmallError):
                [found] = yield [replace(job, beam_size=3, n_best=3, heads=())]
                own = [each for each in found if each.tokens == n_best.best.tokens] or [n_best.best]
                hypotheses = [*own, *(each for each in found if each not in own)]
        return negation_problems(self._request, n_best.input.text, hypotheses)

    def invented(self, n_best: NBest, rival: Decoded) -> Steps[bool]:
        if not (self._request.route.model.heads and is_doubtful(rival)):
            return False
        fault = yield from Examination(self._request.route, n_best, rival).fault()
        return bool(fault and fault.sure and fault.grave)

    def _grounded(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        if self._request.route.model.family.token_by_token:  # a phrase table invents nothing
            fault = yield from self._examined(decoder, candidate, always=False)
            if fault or WarningCode.UNTRANSLATED in _codes(candidate):
                return (yield from self._retried(decoder, candidate, fault))
        return decoder, candidate

    def _examined(
        self, decoder: SegmentDecoder, candidate: Candidate, always: bool
    ) -> Steps[Fault | None]:
        n_best, checker = decoder.n_best, self._checker
        if (
            always
            or is_doubtful(n_best.best)
            or _codes(candidate) & _SIGNS
            or checker.shortfall(n_best.input.text, candidate.text) > _SHORTFALL
        ):
            return (yield from Examination(self._request.route, n_best, n_best.best).fault())
        return None

    def _retried(
        self, decoder: SegmentDecoder, candidate: Candidate, fault: Fault | None
    ) -> Steps[_Decoded]:
        """With no fault, it is a copy of the source that is being retried."""
        source, ways = decoder.n_best.input.text, retries.wrappings(self._request.route)
        if fault and fault.clause:
            ways = [*retries.around(source, *fault.span), *ways[:1]]
        elif fault and fault.absent:
            ways = [retries.WiderSearch(), *ways]
        sure, grave = bool(fault and fault.sure), bool(fault and fault.grave)
        same, guessed, lesser = 0, False, None
        for retry in ways:
            if not (other := (yield from self._decoded(retry))):
                continue
            if _letters(other[1].text) == _letters(candidate.text):
                if (same := same + 1) == _AGREEING and not sure:
                    break
            elif fault and not sure and is_guess(other[0].n_best.best, decoder.n_best.best):
                guessed = True
                if not grave:
                    break
            elif not (flaws := _codes(other[1]) & _FLAWS) & _SIGNS:
                left = yield from self._examined(*other, always=True)
                if not left and flaws <= _codes(candidate):
                    return other
                if not (lesser or (left and (left.grave or left.sure))):
                    lesser = other
                    if left and left.absent:
                        other[1].problems.append(_missing(other[0].n_best.shown, left))
        if fault and grave and (sure or (not same and (lesser or not guessed))):
            return lesser or (decoder, replace(candidate, problems=[_withheld(source, fault)]))
        if fault and (sure or fault.absent or (grave and not same)):
            candidate.problems.append(_missing(decoder.n_best.shown, fault))
        return decoder, candidate

    def _with_quantities(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """A changed quantity becomes a term, which the model is shown in the target language."""
        if not (first := self._changed(decoder, candidate)):
            return decoder, candidate
        wrong, start = first, self._segment.sentence.start
        for _ in range(_PINNINGS):
            self._pinned += [
                Kept(start + q.span[0], start + q.span[1], Kind.TERM, q.right) for q in wrong
            ]
            if not (other := (yield from self._decoded(decoder.retry))):
                break
            other = yield from self._grounded(*other)
            if _codes(other[1]) & _FLAWS - _codes(candidate):
                break
            if not (wrong := self._changed(*other)):
                return other
        if WarningCode.NUMBER_MISSING not in _codes(candidate):
            names = summarize([quoted(decoder.prepared.casing.text[slice(*q.span)]) for q in first])
            candidate.problems.append(
                (WarningCode.NUMBER_MISSING, f"The translation changes {names}.")
            )
        return decoder, candidate

    def _changed(self, decoder: SegmentDecoder, candidate: Candidate) -> list[Quantity]:
        source = decoder.prepared.casing.text
        lacking = WarningCode.NUMBER_MISSING in _codes(candidate)
        missing = self._checker.missing_numbers(source, candidate.text) if lacking else []
        sentence = self._segment.sentence
        # What was blanked for the model, or ends a line, must not vanish inside a term.
        return [
            quantity
            for quantity in self._quantities.changed(source, candidate.text, missing)
            for start, end in [
                (sentence.start + quantity.span[0], sentence.start + quantity.span[1])
            ]
            if not any(kept.start < end and start < kept.end for kept in sentence.kept)
            and "\n" not in sentence.flow.text[start:end]
        ]

    def _decoded(self, retry: retries.Retry) -> Steps[_Decoded | None]:
        """None if there is no room for it."""
        with suppress(CacheTooSmallError, InputTooLongError):
            decoder = SegmentDecoder(self._request, self._segment, retry=retry, pinned=self._pinned)
            return decoder, self.inspected(decoder, (yield from decoder.search()))
        return None


def _codes(candidate: Candidate) -> set[WarningCode]:
    return {code for code, _ in candidate.problems}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _missing(source: str, fault: Fault) -> Problem:
    words = quoted(source[slice(*fault.span)])
    return WarningCode.WORD_MISSING, f"The translation leaves out {words}."


def _withheld(source: str, fault: Fault) -> tuple[WarningCode, str]:
    whole = fault.span == (0, len(source))
    what = "this sentence" if whole else quoted(source[slice(*fault.span)])
    return (
        WarningCode.WITHHELD,
        f"The model ignored {what}, so the sentence comes back untranslated.",
    )
