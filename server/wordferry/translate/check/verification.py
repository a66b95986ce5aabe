"""Repairs a candidate that is not true to its source, and withholds one that is beyond repair."""

from contextlib import suppress
from dataclasses import replace

from wordferry.base.errors import CacheTooSmallError, InputTooLongError, quoted, summarize
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.flow import Kept, Kind
from wordferry.translate.check.grounding import Examination, Fault, is_doubtful, is_guess
from wordferry.translate.check.quantities import Quantities, Quantity
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.decode import retries
from wordferry.translate.decode.search import Candidate, NBest, SegmentDecoder
from wordferry.translate.prepare.segments import SourceSegment
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_SHORTFALL = 0.6  # of what earns a warning, from which a clause may be missing
_AGREEING = 2  # forms that give the same translation, and so answer a mere suspicion
_PINNINGS = 2  # since a repaired number may gain a wrong sentence
_SIGNS = {
    WarningCode.UNTRANSLATED,
    WarningCode.REPETITION,
    WarningCode.TOO_SHORT,
    WarningCode.TOO_LONG,
    WarningCode.LENGTH_LIMIT,
}
_FLAWS = {*_SIGNS, WarningCode.PLACEMENT_GUESSED, WarningCode.NUMBER_MISSING, WarningCode.WITHHELD}

_Decoded = tuple[SegmentDecoder, Candidate]


class Verifier:
    def __init__(self, request: Request, segment: SourceSegment) -> None:
        self._request, self._segment = request, segment
        self._pinned: list[Kept] = []
        tags = request.route.source_tag, request.route.target_tag
        self._checker, self._quantities = (
            Checker(*tags),
            Quantities(*tags, request.last.route.target_tag),
        )

    def inspected(self, decoder: SegmentDecoder, candidate: Candidate) -> Candidate:
        """Adds the problems that its text shows."""
        known, found = (
            _codes(candidate),
            self._checker.problems(decoder.n_best.input.text, candidate.text),
        )
        candidate.problems.extend(problem for problem in found if problem[0] not in known)
        return candidate

    def verified(self, decoder: SegmentDecoder, candidate: Candidate) -> Steps[_Decoded]:
        """These or better ones. What is left to say is among the candidate's problems."""
        decoder, candidate = yield from self._grounded(decoder, candidate)
        if WarningCode.WITHHELD in _codes(candidate):
            return decoder, candidate
        return (yield from self._with_quantities(decoder, candidate))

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
        sure, grave = bool(fault and fault.sure), bool(fault and fault.grave)
        same, guessed, lesser = 0, False, None
        for form in ways:
            if not (other := (yield from self._decoded(form))):
                continue
            if _letters(other[1].text) == _letters(candidate.text):
                if (same := same + 1) == _AGREEING and not sure:
                    return decoder, candidate
            elif fault and not sure and is_guess(other[0].n_best.best, decoder.n_best.best):
                guessed = True
                if not grave:
                    break
            elif not (flaws := _codes(other[1]) & _FLAWS) & _SIGNS:
                left = yield from self._examined(*other, always=True)
                if not left and flaws <= _codes(candidate):
                    return other
                lesser = lesser or (None if left and (left.grave or left.sure) else other)
        if fault and grave and (sure or (not same and (lesser or not guessed))):
            return lesser or (decoder, replace(candidate, problems=[_withheld(source, fault)]))
        if fault and (sure or (grave and not same)):
            words = quoted(source[slice(*fault.span)])
            candidate.problems.append(
                (WarningCode.WORD_MISSING, f"The translation leaves out {words}.")
            )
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
            if not (other := (yield from self._decoded(decoder.form))):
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

    def _decoded(self, form: retries.Retry) -> Steps[_Decoded | None]:
        """None if there is no room for it."""
        with suppress(CacheTooSmallError, InputTooLongError):
            decoder = SegmentDecoder(self._request, self._segment, form=form, pinned=self._pinned)
            return decoder, self.inspected(decoder, (yield from decoder.search()))
        return None


def _codes(candidate: Candidate) -> set[WarningCode]:
    return {code for code, _ in candidate.problems}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _withheld(source: str, fault: Fault) -> tuple[WarningCode, str]:
    whole = fault.span == (0, len(source))
    what = "this sentence" if whole else quoted(source[slice(*fault.span)])
    return (
        WarningCode.WITHHELD,
        f"The model ignored {what}, so the sentence comes back untranslated.",
    )
