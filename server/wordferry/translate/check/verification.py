"""Tries again where a translation breaks an invariant or ignores its source, and warns or withholds
it if nothing helps. A retry is taken only if it has no fault that the first did not have.
"""

from contextlib import suppress
from dataclasses import replace

from wordferry.base.errors import CacheTooSmallError, InputTooLongError, quoted
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.flow import Kept, Kind
from wordferry.translate.check import labels
from wordferry.translate.check.grounding import Examination, Fault, is_doubtful, is_guess
from wordferry.translate.check.inspection import Inspector, codes, quantity_problem
from wordferry.translate.check.polarity import negation_problems
from wordferry.translate.check.terms import term_problems
from wordferry.translate.decode import retries
from wordferry.translate.decode.consensus import Consensus
from wordferry.translate.decode.problems import Problem
from wordferry.translate.decode.search import Candidate, NBest, SegmentDecoder
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_AGREEING = 2  # retries that give the same translation, and so answer a mere suspicion
_PINNINGS = 2  # since a repaired number may gain a wrong unit
_LONG_WORDS = 16  # from which a retry costs much, and a wrapping changes little
_SIGNS = {
    WarningCode.UNTRANSLATED,
    WarningCode.REPETITION,
    WarningCode.TOO_SHORT,
    WarningCode.TOO_LONG,
    WarningCode.LENGTH_LIMIT,
}
_BREAKS = {WarningCode.REPETITION, WarningCode.WORDS_ADDED, WarningCode.PUNCTUATION_CHANGED}
FLAWS = _SIGNS | _BREAKS
FLAWS |= {WarningCode.PLACEMENT_GUESSED, WarningCode.NUMBER_MISSING, WarningCode.WITHHELD}

_Decoded = tuple[SegmentDecoder, Candidate]


class Verifier:
    def __init__(
        self, request: Request, segment: SourceSegment, inspector: Inspector, known: Fault | None
    ) -> None:
        """A fault that is `known` of the first translation is not looked for again."""
        self._request, self._segment, self._inspector = request, segment, inspector
        self._known = known
        self._pinned: list[Kept] = []

    def verified(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """These or better ones. What is left to say is among the candidate's problems."""
        request, route = self._request, self._request.route
        if not route.model.family.token_by_token:  # a phrase table invents nothing
            return (yield from self._with_quantities(decoder, candidate))
        date = labels.as_date(route, decoder.n_best.input.text, decoder.n_best.best, candidate.text)
        if date and (named := (yield from self._decoded(date, decoder))):
            return named
        if labels.is_label(route, decoder.n_best.input.text, decoder.n_best.job):
            decoder, candidate = yield from self._as_label(decoder, candidate)
        decoder, candidate = yield from self._grounded(decoder, candidate)
        if WarningCode.WITHHELD in codes(candidate):
            return decoder, candidate
        if codes(candidate) & _BREAKS:
            decoder, candidate = yield from self._unbroken(decoder, candidate)
        decoder, candidate = yield from self._with_quantities(decoder, candidate)
        candidate.problems.extend((yield from negation_problems(request, decoder.n_best)))
        if candidate.places and not request.onward:
            found = yield from term_problems(route, decoder, candidate, self._pinned)
            candidate.problems.extend(found)
        return decoder, candidate

    def _as_label(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """One with fewer words, or without a stutter or an aside."""
        source, known = decoder.n_best.input.text, codes(candidate)
        ways = [labels.without_opening(self._request.route, source, candidate.text)]
        if known & _BREAKS or labels.has_grown(source, decoder.n_best.best, candidate.text):
            ways.insert(0, Consensus(sound=self._inspector.soundness(source, known - _BREAKS)))
        for retry in filter(None, ways):
            if (other := (yield from self._decoded(retry, decoder))) and codes(other[1]) <= known:
                shorter = other[1].text.count(" ") < candidate.text.count(" ")
                lapsed = other[1].text == source and source.lower() not in candidate.text.lower()
                if (shorter and not lapsed) or codes(other[1]) < known:
                    return other
        return decoder, candidate

    def _unbroken(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """One that has no stutter, aside or lone bracket."""
        source, others = decoder.n_best.input.text, codes(candidate) - _BREAKS
        rivals = retries.Rivals(sound=self._inspector.soundness(source, others))
        wrappings = self._wrappings(source, 1)
        for retry in [*retries.without_endings(source), rivals, *wrappings]:
            other = yield from self._decoded(retry)
            if not (other and codes(other[1]) <= others):
                continue
            if not (yield from self._examined(*other, always=True)):
                return other
        return decoder, candidate

    def invented(self, n_best: NBest, rival: Decoded) -> Steps[bool]:
        if not ((model := self._request.route.model).heads and is_doubtful(model, rival)):
            return False
        fault = yield from self._fault(n_best, rival)
        return bool(fault and fault.sure and fault.grave)

    def _grounded(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        if self._request.route.model.family.token_by_token:
            fault, self._known = self._known, None
            fault = fault or (yield from self._examined(decoder, candidate, always=False))
            if fault or WarningCode.UNTRANSLATED in codes(candidate):
                return (yield from self._retried(decoder, candidate, fault))
        return decoder, candidate

    def _examined(
        self, decoder: SegmentDecoder, candidate: Candidate, always: bool
    ) -> Steps[Fault | None]:
        n_best, checker = decoder.n_best, self._inspector.checker
        if (
            always
            or is_doubtful(self._request.route.model, n_best.best)
            or codes(candidate) & _SIGNS
            or checker.may_lack_a_clause(n_best.input.text, candidate.text)
        ):
            return (yield from self._fault(n_best, n_best.best))
        return None

    def _fault(self, n_best: NBest, decoded: Decoded) -> Steps[Fault | None]:
        search = (n_best.job, n_best.best)
        return Examination(self._request.route, n_best.shown, search, decoded).fault()

    def _retried(
        self, decoder: SegmentDecoder, candidate: Candidate, fault: Fault | None
    ) -> Steps[_Decoded]:
        """With no fault, it is a copy of the source that is being retried."""
        source = decoder.n_best.input.text
        ways = self._wrappings(source, 1 if not fault else None if fault.grave else _AGREEING)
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
            elif fault and not sure and is_guess(other[0].n_best.best, decoder.n_best.best, fault):
                guessed = True
                if not grave:
                    break
            elif not (flaws := codes(other[1]) & FLAWS) & _SIGNS:
                left = yield from self._examined(*other, always=True)
                if not left and flaws <= codes(candidate):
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
        if not (first := self._inspector.changed_quantities(decoder, candidate)):
            return decoder, candidate
        wrong, start = first, self._segment.sentence.start
        for _ in range(_PINNINGS):
            self._pinned += [
                Kept(start + q.span[0], start + q.span[1], Kind.TERM, q.right) for q in wrong
            ]
            if not (other := (yield from self._decoded(decoder.retry))):
                break
            if not _is_long(decoder.n_best.input.text):
                other = yield from self._grounded(*other)
            elif (yield from self._examined(*other, always=False)):
                break
            if codes(other[1]) & FLAWS - codes(candidate):
                break
            if not (wrong := self._inspector.changed_quantities(*other)):
                return other
        if WarningCode.NUMBER_MISSING not in codes(candidate):
            candidate.problems.append(quantity_problem(decoder.prepared.casing.text, first))
        return decoder, candidate

    def _wrappings(self, source: str, most_if_long: int | None) -> list[retries.Retry]:
        return retries.wrappings(self._request.route)[: most_if_long if _is_long(source) else None]

    def _decoded(
        self, retry: retries.Retry, like: SegmentDecoder | None = None
    ) -> Steps[_Decoded | None]:
        """None if there is no room for it."""
        with suppress(CacheTooSmallError, InputTooLongError):
            decoder = SegmentDecoder(self._request, self._segment, retry=retry, pinned=self._pinned)
            return decoder, self._inspector.inspected(decoder, (yield from decoder.search(like)))
        return None


def _is_long(source: str) -> bool:
    return source.count(" ") >= _LONG_WORDS


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _missing(source: str, fault: Fault) -> Problem:
    words = quoted(source[slice(*fault.span)])
    return WarningCode.WORD_MISSING, f"The translation leaves out {words}."


def _withheld(source: str, fault: Fault) -> Problem:
    whole = fault.span == (0, len(source))
    what = "this sentence" if whole else quoted(source[slice(*fault.span)])
    return (
        WarningCode.WITHHELD,
        f"The model ignored {what}, so the sentence comes back untranslated.",
    )
