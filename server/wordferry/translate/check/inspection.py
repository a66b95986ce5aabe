"""Looks at each candidate without running the model: mends its form, and lists what is broken."""

from collections.abc import Callable, Collection
from dataclasses import replace

from wordferry.base.results import WarningCode
from wordferry.text.flow import Kind
from wordferry.translate.check.form import Form, Side
from wordferry.translate.check.quantities import Quantities, Quantity
from wordferry.translate.check.symptoms import Checker
from wordferry.translate.decode.search import Candidate, SegmentDecoder
from wordferry.translate.request import Request

_WORDS = (Kind.TERM, Kind.WORD)


def codes(candidate: Candidate) -> set[WarningCode]:
    return {code for code, _ in candidate.problems}


class Inspector:
    def __init__(self, request: Request, mends: bool) -> None:
        source, target = request.route.source_tag, request.route.target_tag
        self.checker = Checker(source, target)
        self._quantities = Quantities(source, target, request.last.route.target_tag)
        self._form = Form(Side(source, request.lexicon), Side(target, request.target_lexicon))
        self._mends = mends

    def inspected(self, decoder: SegmentDecoder, candidate: Candidate) -> Candidate:
        source, sentence = decoder.n_best.input.text, decoder.prepared.sentence
        if self._mends:
            spans = [span for span, _ in candidate.places]
            first = next((k.start for k in sentence.kept if k.kind not in _WORDS), sentence.end)
            opening = decoder.prepared.casing.raised or sentence.flow.text[sentence.start : first]
            text = self._quantities.with_separators(source, candidate.text, spans)
            if (text := self._form.mended(source, text, spans, opening)) != candidate.text:
                candidate = replace(candidate, text=text)
        known, found = codes(candidate), self.checker.problems(source, candidate.text)
        candidate.problems.extend(problem for problem in found if problem[0] not in known)
        return candidate

    def passes(self, source: str, target: str) -> bool:
        """Whether a plain translation has nothing to mend, to warn of or to examine."""
        if next(self.checker.problems(source, target), None):
            return False
        return not self._mends or (
            self._quantities.with_separators(source, target, ()) == target
            and self._form.mended(source, target, (), source) == target
            and not self.checker.may_lack_a_clause(source, target)
            and not self._quantities.changed(source, target, [])
        )

    def soundness(self, source: str, allowed: Collection[WarningCode]) -> Callable[[str], bool]:
        """A test of whether a text has no problem but those."""
        return lambda text: all(code in allowed for code, _ in self.checker.problems(source, text))

    def changed_quantities(self, decoder: SegmentDecoder, candidate: Candidate) -> list[Quantity]:
        source, sentence = decoder.prepared.casing.text, decoder.prepared.sentence
        lacking = WarningCode.NUMBER_MISSING in codes(candidate)
        missing = self.checker.missing_numbers(source, candidate.text) if lacking else []

        def is_plain(quantity: Quantity) -> bool:
            """What was blanked for the model, or ends a line, must not vanish inside a term."""
            start, end = (sentence.start + offset for offset in quantity.span)
            blanked = any(kept.start < end and start < kept.end for kept in sentence.kept)
            return not blanked and "\n" not in sentence.flow.text[start:end]

        return [*filter(is_plain, self._quantities.changed(source, candidate.text, missing))]
