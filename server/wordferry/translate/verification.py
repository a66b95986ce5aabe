"""Repairs a draft that is not true to its source, and withholds one that is beyond repair."""

from contextlib import suppress
from dataclasses import replace

from wordferry.base.errors import CacheTooSmallError, InputTooLongError, quoted, summarize
from wordferry.base.results import WarningCode
from wordferry.engine.backend import Decoded
from wordferry.text.flow import Kept, Kind
from wordferry.translate import forms
from wordferry.translate.drafting import Attempt, Draft, Drafter
from wordferry.translate.grounding import Examination, Fault, is_doubtful, is_guess
from wordferry.translate.passages import Passage
from wordferry.translate.quantities import Quantity
from wordferry.translate.request import Request
from wordferry.translate.steps import Steps

_SHORTFALL = 0.6  # of what earns a warning, from which a clause may be missing
_AGREEING = 2  # forms that give the same translation, and so answer a mere suspicion
_PINNINGS = 2  # since a repaired number may gain a wrong unit
_SIGNS = {
    WarningCode.UNTRANSLATED,
    WarningCode.REPETITION,
    WarningCode.TOO_SHORT,
    WarningCode.TOO_LONG,
    WarningCode.LENGTH_LIMIT,
}
_FLAWS = {*_SIGNS, WarningCode.PLACEMENT_GUESSED, WarningCode.NUMBER_MISSING, WarningCode.WITHHELD}

_Drafted = tuple[Drafter, Draft]


class Verifier:
    def __init__(self, request: Request, passage: Passage) -> None:
        self._request, self._passage = request, passage
        self._pinned: list[Kept] = []

    def verified(self, drafter: Drafter, draft: Draft) -> Steps[_Drafted]:
        """These or better ones. What is left to say is among the draft's problems."""
        drafter, draft = yield from self._grounded(drafter, draft)
        if WarningCode.WITHHELD in _codes(draft):
            return drafter, draft
        return (yield from self._with_quantities(drafter, draft))

    def invented(self, attempt: Attempt, rival: Decoded) -> Steps[bool]:
        if not (self._request.route.model.heads and is_doubtful(rival)):
            return False
        fault = yield from Examination(self._request.route, attempt, rival).fault()
        return bool(fault and fault.sure and fault.grave)

    def _grounded(self, drafter: Drafter, draft: Draft) -> Steps[_Drafted]:
        if self._request.route.model.family.token_by_token:  # a phrase table invents nothing
            fault = yield from self._examined(drafter, draft, always=False)
            if fault or WarningCode.UNTRANSLATED in _codes(draft):
                return (yield from self._retried(drafter, draft, fault))
        return drafter, draft

    def _examined(self, drafter: Drafter, draft: Draft, always: bool) -> Steps[Fault | None]:
        attempt, checker = drafter.attempt, self._request.checker
        if (
            always
            or is_doubtful(attempt.best)
            or _codes(draft) & _SIGNS
            or checker.shortfall(attempt.reading.text, draft.text) > _SHORTFALL
        ):
            return (yield from Examination(self._request.route, attempt, attempt.best).fault())
        return None

    def _retried(self, drafter: Drafter, draft: Draft, fault: Fault | None) -> Steps[_Drafted]:
        """With no fault, it is a copy of the source that is being retried."""
        source, ways = drafter.attempt.reading.text, forms.wrappings(self._request.route)
        if fault and fault.clause:
            ways = [*forms.around(source, *fault.span), *ways[:1]]
        sure, grave = bool(fault and fault.sure), bool(fault and fault.grave)
        same, guessed, lesser = 0, False, None
        for form in ways:
            if not (other := (yield from self._drafted(form))):
                continue
            if _letters(other[1].text) == _letters(draft.text):
                if (same := same + 1) == _AGREEING and not sure:
                    return drafter, draft
            elif fault and not sure and is_guess(other[0].attempt.best, drafter.attempt.best):
                guessed = True
                if not grave:
                    break
            elif not (flaws := _codes(other[1]) & _FLAWS) & _SIGNS:
                left = yield from self._examined(*other, always=True)
                if not left and flaws <= _codes(draft):
                    return other
                lesser = lesser or (None if left and (left.grave or left.sure) else other)
        if fault and grave and (sure or (not same and (lesser or not guessed))):
            return lesser or (drafter, replace(draft, problems=[_withheld(source, fault)]))
        if fault and (sure or (grave and not same)):
            words = quoted(source[slice(*fault.span)])
            draft.problems.append(
                (WarningCode.WORD_MISSING, f"The translation leaves out {words}.")
            )
        return drafter, draft

    def _with_quantities(self, drafter: Drafter, draft: Draft) -> Steps[_Drafted]:
        """A changed quantity becomes a term, which the model is shown in the target language."""
        if not (first := self._changed(drafter, draft)):
            return drafter, draft
        wrong, start = first, self._passage.unit.start
        for _ in range(_PINNINGS):
            self._pinned += [
                Kept(start + q.span[0], start + q.span[1], Kind.TERM, q.right) for q in wrong
            ]
            if not (other := (yield from self._drafted(drafter.form))):
                break
            other = yield from self._grounded(*other)
            if _codes(other[1]) & _FLAWS - _codes(draft):
                break
            if not (wrong := self._changed(*other)):
                return other
        if WarningCode.NUMBER_MISSING not in _codes(draft):
            names = summarize([quoted(drafter.view.casing.text[slice(*q.span)]) for q in first])
            draft.problems.append((WarningCode.NUMBER_MISSING, f"The translation changes {names}."))
        return drafter, draft

    def _changed(self, drafter: Drafter, draft: Draft) -> list[Quantity]:
        request, source = self._request, drafter.view.casing.text
        lacking = WarningCode.NUMBER_MISSING in _codes(draft)
        missing = request.checker.missing_numbers(source, draft.text) if lacking else []
        unit = self._passage.unit
        # What was blanked for the model, or ends a line, must not vanish inside a term.
        return [
            quantity
            for quantity in request.quantities.changed(source, draft.text, missing)
            for start, end in [(unit.start + quantity.span[0], unit.start + quantity.span[1])]
            if not any(kept.start < end and start < kept.end for kept in unit.kept)
            and "\n" not in unit.flow.text[start:end]
        ]

    def _drafted(self, form: forms.Form) -> Steps[_Drafted | None]:
        """None if there is no room for it."""
        with suppress(CacheTooSmallError, InputTooLongError):
            drafter = Drafter(self._request, self._passage, form=form, pinned=self._pinned)
            return drafter, (yield from drafter.search())
        return None


def _codes(draft: Draft) -> set[WarningCode]:
    return {code for code, _ in draft.problems}


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _withheld(source: str, fault: Fault) -> tuple[WarningCode, str]:
    whole = fault.span == (0, len(source))
    what = "this sentence" if whole else quoted(source[slice(*fault.span)])
    return (
        WarningCode.WITHHELD,
        f"The model ignored {what}, so the sentence comes back untranslated.",
    )
